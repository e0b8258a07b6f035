import { format } from 'node:util';
import type { Logger } from '@spillway/base';
import { pathPattern } from '@spillway/history';
import { brief, counted } from './text.ts';

const linesPerWindow = 3;
const windowMs = 10_000;
const toldElsewhere = new Set(['path', 'runId', 'retryInMs']);

export interface ReadableLogger extends Logger {
  /** Says how many lines have been held back. */
  flush(): void;
}

/** Short lines for a person. Unless `verbose`, each node gets a few of each level every ten seconds; the rest are counted. */
export function readableLogger(write: (line: string) => void, verbose = false): ReadableLogger {
  const counts = new Map<string, number>();
  let timer: NodeJS.Timeout | undefined;

  const flush = (): void => {
    for (const [topic, count] of counts) {
      if (count > linesPerWindow) write(brief(`${topic}… and ${counted(count - linesPerWindow, 'more line')}`));
    }
    counts.clear();
    clearTimeout(timer);
    timer = undefined;
  };

  const at = (level: string) => (fields: Record<string, unknown>, message: string) => {
    // Stray errors are limited where they are caught, and no other record of them is kept.
    if (fields.stray === true) {
      write(`${level} ${brief(message)}${stackIn(fields)}`);
      return;
    }
    const place = typeof fields.path === 'string' ? `${fields.path}: ` : '';
    if (!verbose) {
      const topic = `${level} ${pathPattern(place.slice(0, -2))}${place && ': '}`;
      const count = (counts.get(topic) ?? 0) + 1;
      counts.set(topic, count);
      timer ??= setTimeout(flush, windowMs).unref();
      if (count > linesPerWindow) return;
    }
    write(brief(`${level} ${place}${message}${detailsOf(fields, message)}`, verbose ? 10_000 : 300));
  };

  return { debug: verbose ? at('debug') : () => {}, info: at('info'), warn: at('warn'), error: at('error'), flush };
}

function stackIn({ stack }: Record<string, unknown>): string {
  return typeof stack === 'string' ? `\n${stack.replace(/^/gm, '  ')}` : '';
}

/** The plain fields, and the message of any error among them. */
function detailsOf(fields: Record<string, unknown>, message: string): string {
  let details = '';
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined || toldElsewhere.has(name)) continue;
    const told = typeof value === 'object' && value !== null ? (value as Partial<Error>).message : format(value);
    if (typeof told === 'string' && !(told.length > 3 && message.includes(told))) details += ` ${name}=${told}`;
  }
  return details;
}

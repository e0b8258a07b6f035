import { createRequire } from 'node:module';
import type { Logger, LogMethod } from '@spillway/base';
import type pino from 'pino';

/** Lines about retries that have not been written yet. They can come by the thousand, so those of one turn share a write. */
let held = '';
let isHolding = false;

function flush(): void {
  if (held) process.stderr.write(held);
  held = '';
}

/** Any other line is written at once, after those held, since it may be the last word before a crash. */
function write(line: string): void {
  if (isHolding && !held) setImmediate(flush);
  held += line;
  if (!isHolding) flush();
}

function open(): pino.Logger {
  if (!process.listeners('exit').includes(flush)) process.on('exit', flush);
  return (createRequire(import.meta.url)('pino') as typeof pino)({ name: 'spillway', level: 'debug' }, { write });
}

/** JSON lines on stderr. The library is loaded at the first line, since most programs never log one. */
export function defaultLogger(isVerbose = false): Logger {
  let logger: pino.Logger | undefined;
  const at =
    (level: keyof Logger): LogMethod =>
    (fields, message) => {
      isHolding = fields.retryInMs !== undefined;
      // A message is never a format: it may quote a user's row.
      (logger ??= open())[level](fields, '%s', message);
    };
  return { debug: isVerbose ? at('debug') : () => undefined, info: at('info'), warn: at('warn'), error: at('error') };
}

import type { Logger } from 'spillway';
import type { GlobalOptions } from '../connection.ts';
import { readableLogger } from '../terminal/logger.ts';
import { note } from '../terminal/streams.ts';

/** Short lines on a terminal, and otherwise JSON Lines. */
export async function loggerFor({ json, verbose }: GlobalOptions): Promise<Logger> {
  if (process.stderr.isTTY && !json) return readableLogger(note, verbose);
  const { pino } = await import('pino');
  const lines = pino({ name: 'spillway', level: verbose ? 'debug' : 'info' }, process.stderr);
  // A message is never a format: it may quote a user's row.
  const at =
    (level: keyof Logger): Logger['info'] =>
    (fields, message) =>
      lines[level](fields, '%s', message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

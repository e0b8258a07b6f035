import { defaultLogger } from '@spillway/runtime';
import type { Logger } from 'spillway';
import type { GlobalOptions } from '../connection.ts';
import { readableLogger } from '../terminal/logger.ts';
import { note } from '../terminal/streams.ts';

/** Short lines on a terminal, and otherwise JSON Lines. */
export function loggerFor({ json, verbose }: GlobalOptions): Logger {
  return process.stderr.isTTY && !json ? readableLogger(note, verbose) : defaultLogger(verbose);
}

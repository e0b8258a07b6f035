import { createRequire } from 'node:module';
import type { Logger, LogMethod } from '@spillway/protocol';
import type pino from 'pino';

/** JSON lines on stderr. The library is loaded at the first line, since most programs never log one. */
export function defaultLogger(): Logger {
  let logger: pino.Logger | undefined;
  const open = (): pino.Logger =>
    (createRequire(import.meta.url)('pino') as typeof pino)({ name: 'spillway' }, process.stderr);
  const at =
    (level: keyof Logger): LogMethod =>
    (fields, message) =>
      (logger ??= open())[level](fields, '%s', message);
  return { debug: () => undefined, info: at('info'), warn: at('warn'), error: at('error') };
}

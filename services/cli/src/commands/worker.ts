import type { Logger } from 'spillway';
import { exitStatus } from '../exit-status.ts';
import { readableLogger } from '../terminal/logger.ts';
import { note, print } from '../terminal/streams.ts';
import type { Ready, WorkerOptions } from '../worker/options.ts';

export async function worker(modules: string[], options: WorkerOptions): Promise<number> {
  const { processes, supervised, json } = options;
  const logger = await loggerFor(options);
  const announce = (ready: Ready): void => void print(json ? JSON.stringify({ ready: true, ...ready }) : line(ready));

  if (supervised) return (await import('../worker/child.ts')).serveParent(modules, options, logger);
  if (processes) return (await import('../worker/parent.ts')).superviseProcesses(processes, logger, announce);
  const { stopSignal } = await import('../worker/stop-signal.ts');
  await (await import('../worker/serve.ts')).serve(modules, options, { logger, stop: stopSignal(), announce });
  return exitStatus.succeeded;
}

function line({ pipelines, pids }: Ready): string {
  return `Worker ready: ${pipelines.join(', ')} (pid ${pids.join(', ')}).`;
}

async function loggerFor({ json, verbose }: WorkerOptions): Promise<Logger> {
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

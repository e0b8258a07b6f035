import { once } from 'node:events';
import type { Logger } from 'spillway';
import { exitStatus } from '../output/exit-status.ts';

/** Aborts on SIGTERM or SIGINT. A second one calls `insist`, which by default exits at once. */
export function stopSignal(insist: () => void = () => process.exit(exitStatus.interrupted)): AbortSignal {
  const stop = new AbortController();
  const onSignal = (): void => (stop.signal.aborted ? insist() : stop.abort());
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  return stop.signal;
}

/** Resolves when `stop` has aborted, and says that the drain begins. */
export async function untilStopped(stop: AbortSignal, logger: Logger): Promise<void> {
  if (!stop.aborted) await once(stop, 'abort');
  logger.info({}, 'Draining: running handlers may finish. Another signal quits at once.');
}

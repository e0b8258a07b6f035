import { once } from 'node:events';
import type { Logger } from 'spillway';
import { exitStatus, Interrupted } from './output/exit-status.ts';

/** npm passes a Ctrl-C on to its script, which has had it from the terminal too. */
const echoMs = /\bspillway\b/.test(process.env.npm_lifecycle_script ?? '') ? 250 : 0;

/** Aborts on SIGTERM or SIGINT. A second one calls `insist`, which by default exits at once. */
export function stopSignal(insist: () => void = () => process.exit(exitStatus.interrupted)): AbortSignal {
  const stop = new AbortController();
  let firstAt = 0;
  const onSignal = (name: NodeJS.Signals): void => {
    if (!stop.signal.aborted) {
      firstAt = performance.now();
      stop.abort(new Interrupted(name));
    } else if (performance.now() - firstAt >= echoMs) insist();
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  return stop.signal;
}

/** Resolves when `stop` has aborted, and says that the drain begins. */
export async function untilStopped(stop: AbortSignal, logger: Logger): Promise<void> {
  if (!stop.aborted) await once(stop, 'abort');
  logger.info({}, 'Draining: running handlers may finish. Another signal quits at once.');
}

import { exitStatus } from '../exit-status.ts';

/** Aborts on SIGTERM or SIGINT. A second one calls `insist`, which by default exits at once. */
export function stopSignal(insist: () => void = () => process.exit(exitStatus.interrupted)): AbortSignal {
  const stop = new AbortController();
  const onSignal = (): void => (stop.signal.aborted ? insist() : stop.abort());
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  return stop.signal;
}

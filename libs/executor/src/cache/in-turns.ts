/** Runs `work` once at a time. A call gets a run that begins after it, which it shares with the other calls that wait. */
export function inTurns(work: () => Promise<void>): () => Promise<void> {
  let last: Promise<unknown> = Promise.resolve();
  let next: Promise<void> | undefined;
  const begin = (): Promise<void> => {
    next = undefined;
    return work();
  };
  return () => {
    if (next) return next;
    next = last.then(begin);
    last = next.catch(() => undefined);
    return next;
  };
}

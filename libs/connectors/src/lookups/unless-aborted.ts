import { once } from 'node:events';

/** Rejects with the signal's reason as soon as it aborts. The work carries on. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  const done = new AbortController();
  const aborted = once(signal, 'abort', { signal: done.signal }).then(() => {
    throw signal.reason;
  });
  return Promise.race([work, aborted]).finally(() => done.abort());
}

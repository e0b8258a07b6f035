export type Defer = (undo: () => unknown) => void;

/** Runs a script that starts servers and workers, and undoes what it deferred, the latest first. Also on Ctrl-C. */
export async function withCleanup(script: (defer: Defer) => Promise<number>): Promise<never> {
  const undos: (() => unknown)[] = [];
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(130));
  });
  const status = await Promise.race([script((undo) => void undos.push(undo)), interrupted]).catch((error: unknown) => {
    console.error(error);
    return 1;
  });
  for (let undo; (undo = undos.pop());) await Promise.resolve().then(undo).catch(console.error);
  process.exit(status);
}

/** Defers the stop at once, so that it also happens if the script is interrupted during the start. */
export function stoppedLater<T extends { stop(): Promise<void> }>(defer: Defer, starting: Promise<T>): Promise<T> {
  defer(() =>
    starting.then(
      (started) => started.stop(),
      () => undefined,
    ),
  );
  return starting;
}

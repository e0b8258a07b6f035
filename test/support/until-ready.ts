import type { Readable } from 'node:stream';

/** Resolves once a server has written `ready` to `output`. Rejects, with what it wrote, if it exits first. */
export function untilReady(name: string, output: Readable, ready: string, exited: Promise<unknown>): Promise<void> {
  return new Promise((resolve, reject) => {
    let log = '';
    output.on('data', (data: Buffer) => {
      if (!log.includes(ready) && (log += data.toString()).includes(ready)) resolve();
    });
    exited.then(() => reject(new Error(`${name} did not start:\n${log}`)), reject);
  });
}

import { withPieces, type Engine } from '@spillway/engine';
import { memoryBus } from './bus.ts';
import { Leases } from './leases.ts';
import type { Link } from './link.ts';
import { memoryPresence } from './presence.ts';
import type { Server } from './server.ts';

function own<T extends { bytes: Uint8Array }>(stored: T): T {
  return { ...stored, bytes: Buffer.from(stored.bytes) };
}

/** A clustered engine that is as unreliable as NATS may be, when its server's weather and its link make it so. */
export function memoryEngine(server: Server, link: Link, leaseMs: number): Engine {
  const { storage, queues } = server;
  const { answerMs, maxRecordBytes } = server.options;
  const leases = new Leases(server, link, leaseMs);
  const bus = memoryBus(server, link);
  let closing: Promise<void> | undefined;

  const ask = <T>(serve: () => T): Promise<T> =>
    link.call<T>(answerMs, (answer) =>
      server.reachStore((isAnswered) => {
        let result: T | Error;
        try {
          result = serve();
        } catch (error) {
          result = error as Error;
        }
        if (isAnswered) storage.afterSync(() => answer(result));
      }),
    );

  const write = <T>(event: string, bytes: Uint8Array | undefined, serve: () => T): Promise<T> => {
    if (bytes && bytes.length > maxRecordBytes)
      return Promise.reject(new RangeError(`${event}: ${bytes.length} bytes are over ${maxRecordBytes}.`));
    return ask(() => {
      const result = serve();
      server.observe(link.name, result === undefined ? event : `${event} as ${String(result)}`, bytes);
      return result;
    });
  };

  async function* pages<T extends { bytes: Uint8Array }>(after: (last: T | undefined) => T[]): AsyncGenerator<T> {
    for (let page: T[] | undefined; !page || page.length === storage.pageSize;) {
      const last = page?.at(-1);
      page = await ask(() => after(last));
      for (const item of page) yield own(item);
    }
  }

  return {
    bus,
    presence: memoryPresence(server, link),
    clock: { date: () => server.clock.now(), check: () => Promise.resolve() },
    maxRecordBytes,
    clustered: true,
    queues: {
      enqueue: async (queue, bytes) => {
        await write(`queues on ${queue}`, bytes, () => queues.add(queue, bytes));
      },
      consume: (queue, consumer) => ask(() => undefined).then(() => leases.consume(queue, consumer)),
      depth: (queue) =>
        ask(() => [...queues.messages].filter((one) => one.queue === queue && one.state === 'new').length),
      async *leased(queue) {
        const found = await ask(() => [...queues.messages].filter((one) => one.queue === queue && one.state !== 'new'));
        for (const { id, bytes } of found) yield own({ id, bytes });
      },
    },
    logs: {
      append: (log, bytes, expected) => write(`appends to ${log}`, bytes, () => storage.append(log, bytes, expected)),
      read: (log, after) => pages((last) => storage.recordsAfter(log, last?.sequence ?? after)),
      last: (log) => ask(() => storage.last(log)).then((record) => record && own(record)),
      remove: (log, upTo) => write(`removes ${log}`, undefined, () => storage.removeLog(log, upTo)),
    },
    blobs: withPieces({
      put: (owner, name, bytes) => write(`puts ${owner}/${name}`, undefined, () => storage.putBlob(owner, name, bytes)),
      get: (owner, name) => ask(() => Buffer.from(storage.blob(owner, name))),
      remove: (owner) => write(`removes the blobs of ${owner}`, undefined, () => storage.removeBlobs(owner)),
    }),
    indexes: {
      put: (index, key, bytes) => write(`lists ${key} in ${index}`, bytes, () => storage.putEntry(index, key, bytes)),
      remove: (index, key) => write(`unlists ${key} in ${index}`, undefined, () => storage.removeEntry(index, key)),
      size: (index) => ask(() => storage.indexSize(index)),
      scan: (index, before = Infinity) => pages((last) => storage.entriesBefore(index, last?.position ?? before)),
    },
    fullness: () => ask(() => storage.fullness),
    onReconnect(listener) {
      link.reconnectListeners.add(listener);
      return { stop: () => void link.reconnectListeners.delete(listener) };
    },
    close() {
      const end = (): void => link.become('ended');
      if (!closing) leases.close();
      return (closing ??= bus.flush().then(end, end));
    },
  };
}

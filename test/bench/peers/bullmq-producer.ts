import { setImmediate as nextTurn } from 'node:timers/promises';
import { FlowProducer, Queue, type FlowJob } from 'bullmq';

/** The job that ends a run has a queue of its own, so that the client does not read the results of the others. */
export const queues = { inner: 'inner', last: 'last' };

/** Without `enableAutoPipelining`, which measured a third slower. */
export const connectionTo = (port: string) => ({ host: '127.0.0.1', port: Number(port) });

/** Adds all the jobs of one turn of the event loop with one `addBulk`. */
export async function openProducer(port: string) {
  const connection = connectionTo(port);
  // With 2,000 runs in flight, the default of 10,000 events could drop a result before it is read.
  const queue = new Queue(queues.last, { connection, streams: { events: { maxLen: 20_000 } } });
  const flows = new FlowProducer({ connection });
  await Promise.all([queue.waitUntilReady(), flows.waitUntilReady()]);
  let batch: FlowJob[] = [];
  let added: Promise<unknown> = Promise.resolve();
  function flush(): Promise<unknown> {
    const jobs = batch;
    batch = [];
    if (jobs.some(({ children }) => children)) return flows.addBulk(jobs);
    return queue.addBulk(jobs.map(({ name, data, opts }) => ({ name, data, opts })));
  }
  return {
    add(job: FlowJob): Promise<unknown> {
      if (batch.push(job) === 1) added = nextTurn().then(flush);
      return added;
    },
    close: () => Promise.all([queue.close(), flows.close()]),
  };
}

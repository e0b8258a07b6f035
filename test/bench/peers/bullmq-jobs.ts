import { Worker, type FlowJob, type Job } from 'bullmq';
import type { Jobs } from '../contest/workloads.ts';
import * as handlers from '../handlers.ts';
import { connectionTo, openProducer, queues } from './bullmq-producer.ts';

const { bump, bumpAll, cut, flakyBump, joined, partitionSize, rankSize, recall, recallOffsets, top } = handlers;

const jobIn =
  (queueName: string) =>
  (name: string, jobId: string, data: unknown, children?: FlowJob[], options?: object): FlowJob => ({
    name,
    queueName,
    data,
    opts: { jobId, removeOnComplete: true, ...options },
    ...(children && { children }),
  });
const [inner, last] = [jobIn(queues.inner), jobIn(queues.last)];

/** A child's id ends with its place among its siblings. */
const bumping = (id: string, rows: handlers.Item[], size: number) =>
  cut(rows, size).map((part, at) => inner('bumpAll', `${id}-part-${at}`, part));

async function childValues<T>(job: Job): Promise<T[]> {
  const values: T[] = [];
  for (const [key, value] of Object.entries(await job.getChildrenValues())) {
    values[Number(key.slice(key.lastIndexOf('-') + 1))] = value as T;
  }
  return values;
}

const childRows = async (job: Job) => joined(await childValues<handlers.Item[]>(job));

const retrying = { attempts: 2, backoff: { type: 'fixed', delay: handlers.retryDelayMs } };

/** The job with the run's `id` gives its result. */
export const flowOf: { [Name in keyof Jobs]: (input: Jobs[Name], id: string) => FlowJob } = {
  one: (row, id) => last('bump', id, row),
  flaky: (row, id) => last('flaky', id, row, undefined, retrying),
  chain: (row, id) => last('next', id, {}, [inner('next', `${id}-b-0`, {}, [inner('bump', `${id}-a-0`, row)])]),
  partitions: (rows, id) => last('merge', id, {}, bumping(id, rows, partitionSize)),
  recommend(user, id) {
    const recalls = recallOffsets.map((offset, at) => inner('recall', `${id}-recall-${at}`, { user, offset }));
    return inner('union', `${id}-union`, { id }, recalls);
  },
};

export async function work(port: string) {
  const producer = await openProducer(port);
  const processors: Record<string, (job: Job) => Promise<unknown>> = {
    bump: (job) => bump(job.data),
    flaky: (job) => flakyBump(job.data, job.attemptsMade + 1),
    next: async (job) => bump((await childValues<handlers.Item>(job))[0] as handlers.Item),
    bumpAll: (job) => bumpAll(job.data),
    merge: childRows,
    recall: ({ data }) => recall(data.user, data.offset),
    // A flow is a tree, so the second fan-out is a second flow. Its fixed ids make it safe to add twice.
    async union(job) {
      await producer.add(last('top', job.data.id, {}, bumping(job.data.id, await childRows(job), rankSize)));
    },
    top: async (job) => top(await childRows(job)),
  };
  const options = { connection: connectionTo(port), concurrency: 500 };
  const workers = Object.values(queues).map(
    (queue) => new Worker(queue, async (job: Job) => processors[job.name]?.(job), options),
  );
  await Promise.all(workers.map((worker) => worker.waitUntilReady()));
  return { close: () => Promise.all([...workers.map((worker) => worker.close(true)), producer.close()]) };
}

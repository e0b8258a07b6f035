import { QueueEvents } from 'bullmq';
import { Redis } from 'ioredis';
import { startRedis } from '../../support/redis-server.ts';
import { play, type Client, type Server } from '../contest/system.ts';
import { flowOf, work } from './bullmq-jobs.ts';
import { connectionTo, openProducer, queues } from './bullmq-producer.ts';
import { versionOf } from './version.ts';

async function serve(): Promise<Server> {
  const { port, stop } = await startRedis();
  const redis = new Redis(connectionTo(String(port)));
  await redis.config('SET', 'appendonly', 'yes', 'appendfsync', 'everysec');
  const version = /redis_version:(\S+)/.exec(await redis.info('server'))?.[1];
  redis.disconnect();
  const about = `${versionOf('bullmq')}, Redis ${version}, append-only file synced each second, concurrency 500, finished jobs removed`;
  return { address: String(port), about, close: stop };
}

/** One listener hears every result. `waitUntilFinished` would cost a round trip for each job. */
async function connect(port: string): Promise<Client> {
  const producer = await openProducer(port);
  const events = new QueueEvents(queues.last, { connection: connectionTo(port), lastEventId: '0' });
  const waiting = new Map<string, { resolve(value: unknown): void; reject(error: Error): void }>();
  events.on('completed', ({ jobId, returnvalue }: { jobId: string; returnvalue: unknown }) => {
    waiting.get(jobId)?.resolve(returnvalue);
    waiting.delete(jobId);
  });
  events.on('failed', ({ failedReason }: { failedReason: string }) => {
    for (const { reject } of waiting.values()) reject(new Error(`A job failed: ${failedReason}`));
  });
  await events.waitUntilReady();
  let count = 0;
  return {
    run: (job, input) =>
      new Promise((resolve, reject) => {
        const id = `run-${count++}`;
        waiting.set(id, { resolve, reject });
        producer.add(flowOf[job](input as never, id)).catch(reject);
      }),
    close: () => Promise.all([events.close(), producer.close()]),
  };
}

await play(() => ({ serve, work, connect }));

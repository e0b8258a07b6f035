import { sum } from '../sum.ts';
import type { NatsServer } from '../../support/nats-server.ts';
import type { Started } from '../../support/processes.ts';

/** Workers are summed, each after a full garbage collection. */
export type Sample = Record<'rssMB' | 'heapMB' | 'storedMB' | 'subjects' | 'serverMB', number>;

interface Report {
  readonly account_details: readonly {
    readonly stream_detail?: readonly { readonly state: { readonly bytes: number; readonly num_subjects?: number } }[];
  }[];
}

export async function sample(workers: readonly Started[], { monitorUrl }: NatsServer): Promise<Sample> {
  const ask = async <T>(path: string): Promise<T> => (await (await fetch(monitorUrl + path)).json()) as T;
  const memories = await Promise.all(workers.map(memoryOf));
  const [report, { mem }] = await Promise.all([ask<Report>('/jsz?streams=true'), ask<{ mem: number }>('/varz')]);
  const streams = report.account_details.flatMap((account) => account.stream_detail ?? []);
  return {
    rssMB: sum(memories.map(({ rss }) => rss)) / 1e6,
    heapMB: sum(memories.map(({ heapUsed }) => heapUsed)) / 1e6,
    storedMB: sum(streams.map(({ state }) => state.bytes)) / 1e6,
    subjects: sum(streams.map(({ state }) => state.num_subjects ?? 0)),
    serverMB: mem / 1e6,
  };
}

async function memoryOf(worker: Started): Promise<NodeJS.MemoryUsage> {
  worker.output.stderr = worker.output.stderr.replace(/^memory .*\n/gm, '');
  worker.child.kill('SIGUSR2');
  return JSON.parse(await worker.printed(/^memory (.*)\n/m)) as NodeJS.MemoryUsage;
}

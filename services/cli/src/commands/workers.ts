import type { WorkerInfo } from 'spillway';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { readPage } from '../session.ts';
import { printListing, type Listing } from '../terminal/listing.ts';
import { ago } from '../terminal/time.ts';

const listing: Listing<WorkerInfo> = {
  none: 'No workers.',
  columns: {
    WORKER: ({ id }) => id,
    HOST: ({ host }) => host,
    PID: ({ pid }) => String(pid),
    VERSION: ({ version }) => version,
    STARTED: ({ startedAt }) => ago(startedAt),
    SLOTS: ({ concurrency }) => concurrency,
    POOLS: ({ pools }) => pools.join(','),
    PIPELINES: ({ pipelines }) => pipelines.join(','),
  },
};

export async function workers(options: GlobalOptions): Promise<number> {
  await printListing(await readPage(options, (runtime) => runtime.workers()), listing, options.json);
  return exitStatus.succeeded;
}

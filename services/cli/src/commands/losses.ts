import type { LossTotal, RunFilter } from 'spillway';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { readPage } from '../session.ts';
import { printListing, type Listing } from '../terminal/listing.ts';
import { ago } from '../terminal/time.ts';

const listing: Listing<LossTotal> = {
  none: 'No losses.',
  columns: {
    LOST: ({ count }) => count,
    RUNS: ({ runs }) => runs,
    PATH: ({ path }) => path,
    KIND: ({ kind }) => kind,
    LAST: ({ lastAt }) => ago(lastAt),
    MESSAGE: ({ message }) => message,
  },
};

export async function losses(options: GlobalOptions & RunFilter): Promise<number> {
  const { pipeline, since } = options;
  await printListing(await readPage(options, (runtime) => runtime.losses({ pipeline, since })), listing, options.json);
  return exitStatus.succeeded;
}

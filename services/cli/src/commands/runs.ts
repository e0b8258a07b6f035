import type { PageOptions, RunFilter, RunSummary } from 'spillway';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { isJobKey } from '../job/job-key.ts';
import { readPage } from '../session.ts';
import { hint, resumeWords } from '../terminal/hint.ts';
import { printListing, type Listing } from '../terminal/listing.ts';
import { ago, duration } from '../terminal/time.ts';

const listing: Listing<RunSummary> = {
  none: 'No runs.',
  columns: {
    RUN: ({ id }) => id,
    PIPELINE: ({ pipeline }) => pipeline,
    STATUS: ({ status }) => status,
    SUBMITTED: ({ submittedAt }) => ago(submittedAt),
    STARTS: ({ startAt = 0, status }) =>
      status === 'pending' && startAt > Date.now() ? `in ${duration(startAt - Date.now())}` : undefined,
    TOOK: ({ submittedAt, startAt = submittedAt, endedAt, revision }) =>
      endedAt && revision === 1 ? duration(endedAt - startAt) : undefined,
    REVISION: ({ revision }) => (revision > 1 ? revision : undefined),
    LETTERS: ({ openLetters }) => openLetters || undefined,
    PARENT: ({ parent }) => parent,
    KEY: ({ key }) => (key !== undefined && isJobKey(key) ? undefined : key),
  },
};

export async function runs(options: GlobalOptions & RunFilter & PageOptions): Promise<number> {
  const { pipeline, status, since, limit, cursor } = options;
  const page = await readPage(options, (runtime) => runtime.runs({ pipeline, status, since, limit, cursor }));
  await printListing(page, listing, options.json);
  const troubled = page.items.find((run) => run.status === 'degraded' || run.status === 'failed');
  if (troubled) hint(`To see where the latest ${troubled.status} run went wrong`, ['inspect', troubled.id], options);
  const paused = page.items.find((run) => run.status === 'paused');
  if (paused) hint('To go on with the latest paused run', resumeWords(paused.id, options), options);
  const oldest = page.items.findLast((run) => run.status === 'running');
  if (oldest) hint('To see what a run is doing, or waits for', ['inspect', oldest.id], options);
  return exitStatus.succeeded;
}

import { createHash } from 'node:crypto';
import { UsageError } from '@spillway/base';
import { decodeReplaceable, encodeMessage } from '@spillway/engine';
import { isFinalState, runIdOf, type Params } from '@spillway/history';
import { absenceIn, batchOfKey, callerPatienceMs, listedBatches, type Listed, type Store } from '@spillway/journal';
import { digest, isAsyncIterable, tablesOf, tableStream, type RowStream } from '@spillway/values';
import type { RunSummary } from '../api.ts';
import type { JournalReader } from '../queries/journal-reader.ts';
import { runsIn } from '../queries/paging.ts';
import { summaryOf } from '../queries/views.ts';

/** Unfinished runs are looked for among the latest batches only, so that a busy store does not slow a command. */
const mostRead = { listings: 500, journals: 20 };

/** What a command leaves in the store until it has handed over its run's result, so that the same command can go on. */
export interface JobNote {
  /** The run's. */
  readonly key: string;
  /** The same for as long as its input files are untouched. Absent for a pipe. */
  readonly input: string | undefined;
  /** A hash of each file of its code, by path. */
  readonly code: Readonly<Record<string, string>>;
}

/** What the command line needs of the store to tell its jobs apart. */
export class Jobs {
  constructor(
    private readonly store: Store,
    private readonly reader: JournalReader,
  ) {}

  async noteOf(job: string): Promise<JobNote | undefined> {
    const { store } = this;
    const last = await store.persist(() => store.engine.logs.last(logOf(job)), callerPatienceMs);
    return (
      last && (decodeReplaceable(last.bytes, 'The note of an unfinished job', store.logger) as JobNote | undefined)
    );
  }

  async writeNote(job: string, note: JobNote): Promise<void> {
    const { store } = this;
    await store.persist(() => store.engine.logs.append(logOf(job), encodeMessage(note)), callerPatienceMs);
  }

  /** Unless it has come to name another run than that of `key`. */
  async removeNote(job: string, key: string): Promise<void> {
    const { store } = this;
    if ((await this.noteOf(job))?.key === key)
      await store.persist(() => store.engine.logs.remove(logOf(job)), callerPatienceMs);
  }

  /** Undefined if there is no such run. */
  async summaryOf(id: string): Promise<RunSummary | undefined> {
    try {
      const { batch, number, run } = await this.reader.open(id);
      return summaryOf(run, batch.homeOf(number).home, this.store.clock.date());
    } catch (error) {
      if (error instanceof UsageError && error.code === 'notFound') return undefined;
      throw error;
    }
  }

  runOfKey(pipeline: string, key: string): Promise<RunSummary | undefined> {
    return this.summaryOf(runIdOf(batchOfKey(pipeline, key), 0));
  }

  async paramsOf(id: string): Promise<Params> {
    return (await this.reader.open(id)).run.submitted?.params ?? {};
  }

  /** Whether the run was given that input. It reads both in full. */
  async hasInput(id: string, input: unknown): Promise<boolean> {
    const { run } = await this.reader.open(id);
    const stored = run.submitted && run.value(run.submitted.input);
    if (!stored) return false;
    if (!isAsyncIterable(input)) return digest(await stored.load()) === digest(input);
    return (await hashOf(tableStream(() => tablesOf(stored)))) === (await hashOf(input as RowStream));
  }

  /** The latest runs of the pipelines that are paused, or are due and have no living worker. */
  async *leftUnfinished(pipelines: readonly string[]): AsyncGenerator<RunSummary> {
    const { clock } = this.store;
    const isAbsent = absenceIn(this.store);
    for await (const { batch, run } of runsIn(this.store, this.openBatches(pipelines))) {
      if (isFinalState(run.status)) continue;
      const { dueAt, holder } = batch;
      const isLeft = dueAt <= clock.date() && (!holder || (await isAbsent(holder.worker)));
      if (run.status === 'paused' || isLeft) yield summaryOf(run, batch, clock.date());
    }
  }

  private async *openBatches(pipelines: readonly string[]): AsyncGenerator<Listed> {
    let [listings, journals] = [0, 0];
    for await (const listed of listedBatches(this.store, 'runs')) {
      if (++listings > mostRead.listings) return;
      // On a cluster, a run with no key is not a job's, and is most likely on its way to a worker.
      const mayBeLeft =
        !this.store.engine.clustered || listed.blobOwner !== undefined || listed.parked?.until === Infinity;
      if (listed.ended || !mayBeLeft || !pipelines.includes(listed.pipeline)) continue;
      yield listed;
      if (++journals === mostRead.journals) return;
    }
  }
}

function logOf(job: string): string {
  return `jobs/${job}`;
}

/** It does not depend on how the rows come in batches. */
async function hashOf(rows: RowStream): Promise<string> {
  const hash = createHash('sha256');
  const group: unknown[] = [];
  for await (const batch of rows.batches())
    for (const row of batch) if (group.push(row) === 1000) hash.update(digest(group.splice(0)));
  return hash.update(digest(group)).digest('hex');
}

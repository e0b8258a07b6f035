import { BatchHistory } from './batch-history.ts';
import { storeCheckpoint } from './checkpoint.ts';
import type { CheckpointRef } from './records.ts';
import type { Store } from '../store.ts';

/**
 * After a checkpoint that is larger than this, the next waits longer in proportion. So making them takes time and space in
 * proportion to the journal, even where each is larger than the last.
 */
const smallCheckpointBytes = 32 * 1024;

/** Makes a journal's checkpoints for its writer, whose later records name the latest. */
export class Checkpointer {
  latest: CheckpointRef | undefined;
  /** Set while one is being made. It never rejects. */
  making: Promise<void> | undefined;
  /** How many have been written since `latest`. */
  private records: number;
  private dueAt: number;

  constructor(
    private readonly store: Store,
    private readonly history: Pick<BatchHistory, 'batch' | 'blobOwner' | 'checkpoint' | 'sinceCheckpoint'>,
  ) {
    const { checkpoint, sinceCheckpoint } = history;
    this.latest = checkpoint;
    this.records = sinceCheckpoint.records;
    // A takeover that has had to read more after the checkpoint than in it spares the next one that.
    this.dueAt = this.recordsAfter(checkpoint && checkpoint.bytes > sinceCheckpoint.bytes ? checkpoint.bytes : 0);
  }

  countRecord(): void {
    if (++this.records >= this.dueAt) this.making ??= this.make().finally(() => (this.making = undefined));
  }

  private async make(): Promise<void> {
    const { store, history, records } = this;
    try {
      const checkpoint = await BatchHistory.checkpointOf(store, history.batch);
      if (!checkpoint) return;
      this.latest = await storeCheckpoint(store, history.blobOwner, checkpoint);
      this.records -= records;
      this.dueAt = this.recordsAfter(this.latest.bytes);
    } catch (error) {
      this.dueAt = 2 * records;
      store.logger.debug({ batch: history.batch }, `A checkpoint was put off. ${(error as Error).message}`);
    }
  }

  private recordsAfter(bytes: number): number {
    return this.store.recordsPerCheckpoint * Math.max(1, bytes / smallCheckpointBytes);
  }
}

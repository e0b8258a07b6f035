import { BatchHistory, type Store } from '@spillway/journal';
import { parseRunId, sleep, type RunHistory } from '@spillway/protocol';
import { closedError, unknownRun } from './results.ts';

export interface OpenRun {
  readonly batch: BatchHistory;
  readonly number: number;
  readonly run: RunHistory;
}

/** Reads runs from their journals, for any process. */
export class JournalReader {
  private isClosed = false;

  constructor(private readonly store: Store) {}

  /** `known` lets one call that names many runs read each batch once. */
  async open(id: string, known = new Map<string, BatchHistory>()): Promise<OpenRun> {
    const address = parseRunId(id);
    if (!address) throw unknownRun(id);
    const batch = known.get(address.batch) ?? (await BatchHistory.read(this.store, address.batch));
    known.set(address.batch, batch);
    const run = batch.runs[address.run];
    if (!run) throw unknownRun(id);
    return { batch, number: address.run, run };
  }

  /** Keeps reading the batch until `isReached`. It looks often at first, then five times a second. */
  async follow(batch: BatchHistory, isReached: () => boolean): Promise<void> {
    for (let pause = 2; !isReached(); pause = Math.min(200, pause * 1.5)) {
      await sleep(this.store.clock, pause);
      if (this.isClosed) throw closedError();
      await batch.refresh();
    }
  }

  close(): void {
    this.isClosed = true;
  }
}

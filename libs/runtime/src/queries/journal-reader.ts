import {
  BatchHistory,
  command,
  LostBatches,
  type Depth,
  type Order,
  type OwnRuns,
  type Store,
} from '@spillway/journal';
import { sleep } from '@spillway/base';
import { isFinalState, parseRunId, type AnswerEntry, type RunHistory } from '@spillway/history';
import { closedError, unknownRun } from '../client/results.ts';

export interface OpenRun {
  readonly batch: BatchHistory;
  readonly number: number;
  readonly run: RunHistory;
}

/** Reads runs from their journals and follows them, for any process. */
export class JournalReader {
  private isClosed = false;

  constructor(
    private readonly store: Store,
    private readonly id: string,
    private readonly own?: OwnRuns,
  ) {}

  /** `known` lets one call that names many runs read each batch once. */
  async open(id: string, depth: Depth = 'outline', known = new Map<string, BatchHistory>()): Promise<OpenRun> {
    const address = parseRunId(id);
    if (!address) throw unknownRun(id);
    const batch = known.get(address.batch) ?? (await BatchHistory.read(this.store, address.batch, depth));
    known.set(address.batch, batch);
    batch.track(address.run);
    if (!batch.header || batch.moves.has(address.run)) await batch.catchUp();
    const run = batch.runs[address.run];
    if (!run) throw unknownRun(id);
    return { batch, number: address.run, run };
  }

  /** Resolves with the answer to each order, once it is in the journal. */
  command(batch: BatchHistory, orders: readonly Order[]): Promise<AnswerEntry[]> {
    if (orders.some(({ type }) => type === 'replay' || type === 'resume')) this.own?.add(batch.batch);
    return command(this.store, batch, orders, this.id, this.pacer());
  }

  /** Keeps reading until the run has ended, or the time `until` has come. Rejects if it is removed before its end was seen. */
  async followToEnd({ batch, number, run }: OpenRun, until = Infinity): Promise<void> {
    const [wait, doubt] = [this.pacer(), LostBatches.of(this.store).doubter()];
    while (!isFinalState(run.status) && this.store.clock.now() < until) {
      if (batch.isGone(number)) throw unknownRun(run.id);
      await wait();
      await batch.poll();
      await doubt(batch, [number]);
    }
  }

  close(): void {
    this.isClosed = true;
  }

  /** Short waits at first, then five a second. */
  private pacer(): () => Promise<void> {
    let pause = 1;
    return async () => {
      await sleep(this.store.clock, (pause = Math.min(200, pause * 1.5)));
      if (this.isClosed) throw closedError();
    };
  }
}

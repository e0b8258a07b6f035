import type { Cancel } from '@spillway/base';
import { checkAndDeclare, Chunker, chunksOf, copy, Datum, feed, tableOf, tablesIn } from '@spillway/values';
import { checked } from './invoke.ts';
import type { Job } from './job.ts';

/** How long a row waits for its chunk to fill. It grows with the source's age, so that a trickle makes few chunks. */
const waitMs = { least: 50, shareOfAge: 1 / 4, most: 1000 };

/** Reports the rows of a source in chunks: each when it is full, or when its first row has waited long enough. */
export class SourceOutput {
  private readonly chunker = new Chunker();
  private readonly startedAt: number;
  /** When the pending rows go, if there are any. */
  private dueAt = Infinity;
  private cancelTimer: Cancel | undefined;
  /** The reports on their way. Once one has failed, this stays. */
  private sending: Promise<void> | undefined;

  constructor(
    private readonly job: Job,
    private readonly signal: AbortSignal,
  ) {
    this.startedAt = job.tools.clock.now();
    signal.addEventListener('abort', () => this.stopTimer());
  }

  /** Asks for no more rows while a chunk waits to be committed. */
  async reportAll(rows: Iterable<unknown> | AsyncIterable<unknown>): Promise<void> {
    const tables = tablesIn(rows);
    const { declared = [] } = this.job.node.options;
    if (tables) {
      for await (const table of tables) await this.send([...chunksOf(checkAndDeclare(table, declared))]);
      return;
    }
    try {
      for await (const _ of feed(rows, (row) => this.add(row))) {
        await this.send();
        if (this.chunker.pending > 0) this.startTimer();
      }
      this.chunker.cut();
      await this.send();
    } finally {
      this.stopTimer();
    }
  }

  /** Returns whether there is something to send or to wait for. */
  private add(row: unknown): boolean {
    const { chunker } = this;
    this.signal.throwIfAborted();
    if (chunker.add(copy(row, 'row')) || this.sending) return true;
    const { pending } = chunker;
    if (pending === 1) this.startTimer();
    // A generator that blocks the thread keeps the timer from firing, so the clock is also read at rows 2, 4, 8 and so on.
    if ((pending & (pending - 1)) !== 0 || this.job.tools.clock.now() < this.dueAt) return false;
    chunker.cut();
    return true;
  }

  private typed(chunk: Datum): Datum {
    const { declared } = this.job.node.options;
    return declared ? Datum.ofTable(checkAndDeclare(tableOf(chunk.load() as unknown[]), declared)) : chunk;
  }

  private startTimer(): void {
    const { clock } = this.job.tools;
    const now = clock.now();
    this.dueAt = now + Math.min(waitMs.most, Math.max(waitMs.least, (now - this.startedAt) * waitMs.shareOfAge));
    this.cancelTimer = clock.at(this.dueAt, () => {
      this.chunker.cut();
      // A failure is met at the next row, or at the end.
      this.send().catch(() => undefined);
    });
  }

  private stopTimer(): void {
    this.cancelTimer?.();
    this.dueAt = Infinity;
  }

  /** Without `tables`, it sends the chunks that are full. */
  private send(tables?: readonly Datum[]): Promise<void> {
    const chunks = tables ?? this.chunker.take();
    const { job, sending: earlier } = this;
    this.stopTimer();
    const report = async (): Promise<void> => {
      await earlier;
      for (const chunk of chunks) {
        if (job.node.options.output) for (const row of chunk.load() as unknown[]) await checked(job, row);
        this.signal.throwIfAborted();
        await job.report({ type: 'yielded', value: tables ? chunk : this.typed(chunk) });
      }
      if (this.sending === sending) this.sending = undefined;
    };
    const sending = report();
    return (this.sending = sending);
  }
}

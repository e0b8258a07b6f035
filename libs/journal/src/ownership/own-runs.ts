import { isUnreadable } from '@spillway/engine';
import { parseRunId } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import type { Store } from '../store.ts';

/** How long another's message stays away. It doubles each time that it comes back here, since then nobody else wants it yet. */
const awayMs = { first: 50, longest: 10_000 };
const mostRemembered = 100_000;

/** For a worker that takes only its own runs: those that its process has asked for, and their child runs. */
export class OwnRuns {
  /** Called when it has more of them. */
  onAdded: () => void = () => undefined;
  private readonly batches = new Set<string>();
  /** What has been found out about other batches, by reading their journals. */
  private readonly answers = new Map<string, Promise<boolean>>();
  private readonly awayFor = new Map<string, number>();

  constructor(private readonly store: Store) {}

  get isEmpty(): boolean {
    return this.batches.size === 0;
  }

  add(batch: string): void {
    if (this.batches.has(batch)) return;
    this.batches.add(batch);
    this.answers.clear();
    this.onAdded();
  }

  /** A run that has moved out is in a batch that is named by its id. */
  has(batch: string): Promise<boolean> {
    if (this.isKnown(batch)) return Promise.resolve(true);
    if (this.answers.size >= mostRemembered) this.answers.clear();
    const answer = this.answers.get(batch) ?? this.isChild(batch);
    this.answers.set(batch, answer);
    return answer;
  }

  /** As `has`, without waiting. For a child run that another worker has submitted, it may at first say no. */
  hasRun(id: string): boolean {
    if (this.isKnown(id)) return true;
    this.has(parseRunId(id)?.batch ?? id).catch(() => undefined);
    return false;
  }

  /** How long to put back the message of a batch that is not its own. */
  nextDelayMs(batch: string): number {
    if (this.awayFor.size >= mostRemembered) this.awayFor.clear();
    const delayMs = this.awayFor.get(batch) ?? awayMs.first;
    this.awayFor.set(batch, Math.min(awayMs.longest, 2 * delayMs));
    return delayMs;
  }

  private isKnown(name: string): boolean {
    return this.batches.has(parseRunId(name)?.batch ?? name);
  }

  private async isChild(batch: string): Promise<boolean> {
    try {
      const { runs } = await BatchHistory.read(this.store, batch, 'outline');
      const parent = parseRunId(runs[0]?.submitted?.parent ?? '');
      if (!parent || !(await this.has(parent.batch))) return false;
    } catch (error) {
      if (isUnreadable(error)) return false;
      this.answers.delete(batch);
      throw error;
    }
    this.batches.add(batch);
    return true;
  }
}

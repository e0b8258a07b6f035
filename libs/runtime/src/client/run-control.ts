import { numbersIn, rangesOf, UsageError } from '@spillway/base';
import { isFinalState, parseRunId } from '@spillway/history';
import type { FinalStatus, RunAddress, RunHistory, RunStatus } from '@spillway/history';
import type { Order, Store } from '@spillway/journal';
import type { Directory } from '../queries/directory.ts';
import type { JournalReader, OpenRun } from '../queries/journal-reader.ts';
import type { Results } from './results.ts';

export interface ControlParts {
  readonly store: Store;
  readonly reader: JournalReader;
  readonly directory: Directory;
  readonly results: Results;
}

/** Cancels, pauses and resumes durable runs, wherever they are. */
export class RunControl {
  constructor(private readonly parts: ControlParts) {}

  async cancel(id: string): Promise<FinalStatus> {
    const open = await this.parts.reader.open(id);
    if (!isFinalState(open.run.status)) {
      await this.order(open, { type: 'cancel', run: open.number });
      await this.parts.reader.followToEnd(open);
      this.lookAgain(id);
    }
    return open.run.status as FinalStatus;
  }

  async pause(id: string): Promise<'paused' | FinalStatus> {
    const open = await this.parts.reader.open(id);
    const { run, number } = open;
    if (!isFinalState(run.status) && run.status !== 'paused') await this.order(open, { type: 'pause', run: number });
    // Another may have resumed it since.
    return isFinalState(run.status) ? (run.status as FinalStatus) : 'paused';
  }

  async resume(id: string): Promise<RunStatus> {
    const open = await this.parts.reader.open(id);
    const { run, number } = open;
    if (run.status === 'succeeded' || run.status === 'degraded') return run.status;
    // Also if it is running, since a pause may be under way.
    await this.order(open, isFinalState(run.status) ? await this.nextRevision(open) : { type: 'resume', run: number });
    this.lookAgain(id);
    return run.status;
  }

  private async nextRevision({ run, number }: OpenRun): Promise<Order> {
    const { id, pipeline, status, revision, submitted } = run;
    const letters = lettersThatResume(run);
    if (status === 'failed' && letters.length === 0)
      refuse(`Run ${id} has failed, and the dead letters that would resume it were discarded. Submit a new run.`);
    if ((submitted?.startAt ?? 0) > this.parts.store.clock.date())
      refuse(`Run ${id} was cancelled before its start time, so it has nothing to go on from. Submit it again.`);
    if (!(await this.parts.directory.isServed(pipeline, undefined)))
      refuse(
        `No worker has the pipeline '${pipeline}', so run ${id} was not resumed. Start one, or give its module (--module).`,
      );
    return { type: 'replay', run: number, letters: rangesOf(letters), seenRevision: revision, resumes: true };
  }

  private async order({ batch }: OpenRun, order: Order): Promise<void> {
    const [answer] = await this.parts.reader.command(batch, [order]);
    if (answer?.refusal) refuse(answer.refusal);
  }

  private lookAgain(id: string): void {
    this.parts.results.lookAgain(parseRunId(id) as RunAddress);
  }
}

/** The open letters that its failure left or, if it was cancelled during a replay, that this had still to heal. */
function lettersThatResume({ status, root, replay, letters }: RunHistory): number[] {
  const left =
    status === 'failed'
      ? numbersIn(root?.finished?.failed?.letters ?? [])
      : [...numbersIn(replay?.letters ?? []), root?.detail.letter ?? 0];
  return [...new Set(left)].filter((letter) => letters.stateOf(letter) === 'open').sort((a, b) => a - b);
}

function refuse(reason: string): never {
  throw new UsageError(reason, { code: 'refused' });
}

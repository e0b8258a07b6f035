import type { Ranges } from '@spillway/base';
import { decodeMessage, passOverDamage } from '@spillway/engine';
import type { Params } from '@spillway/history';
import type { BatchHistory } from '../log/batch-history.ts';
import { commandLog, openRecord, type StoredRecord } from '../log/records.ts';
import { callerPatienceMs, type Store } from '../store.ts';

export interface ReplayTerms {
  /** In a list, since the input may be undefined. */
  readonly edit?: readonly [unknown] | undefined;
  /** The new inputs of some of the run's letters, in rising order. */
  readonly edits?: readonly (readonly [letter: number, input: unknown])[] | undefined;
  readonly params?: Params | undefined;
  readonly version?: string | undefined;
  readonly rerunSteps?: boolean | undefined;
  readonly freshKeys?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
}

export type Order =
  /** `resume` is for a paused run. One that has ended goes on by a replay. */
  | { readonly type: 'cancel' | 'pause' | 'resume'; readonly run: number }
  | { readonly type: 'discard'; readonly run: number; readonly letters: Ranges }
  | ({
      readonly type: 'replay';
      readonly run: number;
      readonly letters: Ranges;
      /** The last revision that the sender saw end. A letter that a later one has replayed is not replayed again. */
      readonly seenRevision: number;
      /** Set to go on with a run that failed or was cancelled, which needs no letters. */
      readonly resumes?: boolean | undefined;
    } & ReplayTerms);

/** What someone other than a run's owner wants done to it. It has been done once the journal answers its id. */
export type Command = Order & { readonly id: string };

export type ReplayCommand = Command & { readonly type: 'replay' };

/** One that takes none of the run's code, so that its sender can carry it out if no worker has the run. */
export type PlainCommand = Exclude<Command, { readonly type: 'replay' }>;

/** A stretch of a batch's commands, and the sequence that it ends at. */
export interface CommandsRead {
  readonly commands: readonly Command[];
  readonly sequence: number;
}

export async function readCommands(store: Store, { batch, start }: BatchHistory, after: number): Promise<CommandsRead> {
  return store.persist(async () => {
    const found = { commands: [] as Command[], sequence: after };
    for await (const { sequence, bytes } of store.engine.logs.read(commandLog(batch), after)) {
      try {
        const record = decodeMessage(bytes, `Command ${sequence} for ${batch}`) as StoredRecord<Command>;
        if (record.start === start) found.commands.push(...(await openRecord(store, record)).items);
      } catch (error) {
        passOverDamage(store.logger, error, 'Its sender, if it still waits, sends it again.');
      }
      found.sequence = sequence;
    }
    return found;
  }, callerPatienceMs);
}

/** The commands that are still to be carried out in this batch. */
export function unanswered(history: BatchHistory, commands: readonly Command[]): Command[] {
  return commands.filter(({ id, run }) => !history.moves.has(run) && !history.runs[run]?.answerTo(id));
}

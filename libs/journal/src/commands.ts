import { cancelledEntry } from '@spillway/actors';
import { isFinalState, type Entry, type Params, type Ranges, type RunHistory } from '@spillway/protocol';
import { BatchHistory } from './batch-history.ts';
import { listBatch, unlistLetters } from './catalog.ts';
import { appendAfter, commandLog, openRecord, sealRecord, type BatchHeader } from './records.ts';
import { callerPatienceMs, type Store } from './store.ts';
import { enqueue, nudge, queueOf } from './work-queue.ts';

export interface ReplayTerms {
  /** In a list, since the input may be undefined. */
  readonly edit?: readonly [unknown] | undefined;
  readonly params?: Params | undefined;
  readonly version?: string | undefined;
  readonly rerunSteps?: boolean | undefined;
  readonly freshKeys?: boolean | undefined;
  readonly dryRun?: boolean | undefined;
}

export type Order =
  | { readonly type: 'cancel'; readonly run: number }
  | { readonly type: 'discard'; readonly run: number; readonly letters: Ranges }
  | ({
      readonly type: 'replay';
      readonly run: number;
      readonly letters: Ranges;
      /** The last revision that the sender saw end. A letter that a later one has replayed is not replayed again. */
      readonly seenRevision: number;
    } & ReplayTerms);

/** What someone other than a run's owner wants done to it. It has been done once the journal answers its id. */
export type Command = Order & { readonly id: string };

export async function readCommands(
  store: Store,
  batch: string,
  after: number,
): Promise<{ commands: Command[]; sequence: number }> {
  return store.persist(async () => {
    const found = { commands: [] as Command[], sequence: after };
    for await (const { sequence, bytes } of store.engine.logs.read(commandLog(batch), after)) {
      found.commands.push(...(await openRecord<Command>(store, bytes)).items);
      found.sequence = sequence;
    }
    return found;
  }, callerPatienceMs);
}

/** The entries that carry out a cancel or a discard on a run that nobody is supervising. They need none of its code. */
export function entriesFor(
  command: Command & { type: 'cancel' | 'discard' },
  run: Pick<RunHistory, 'status' | 'pipeline'>,
  worker: string,
  at: number,
): Entry[] {
  const answer: Entry = { type: 'answer', run: command.run, command: command.id };
  if (command.type === 'discard')
    return [{ type: 'letterState', run: command.run, numbers: command.letters, state: 'discarded' }, answer];
  return isFinalState(run.status)
    ? [answer]
    : [cancelledEntry(command.run, { path: run.pipeline, attempt: 1, worker, at }), answer];
}

/**
 * Has `orders` carried out on runs of one batch, and resolves with the id that each run's journal will answer.
 * A cancel or a discard is written at once if no living worker has the batch. Otherwise it is stored for the owner.
 */
export async function sendCommands(
  store: Store,
  history: BatchHistory,
  orders: readonly Order[],
  sender: string,
): Promise<string> {
  const { batch } = history;
  const id = store.uniqueId();
  const commands = orders.map((order) => ({ ...order, id }));
  const [first] = commands;
  if (first?.type !== 'replay' && (await writeUnowned(store, history, commands, sender))) return id;
  const bytes = await sealRecord(store, batch, { write: id, items: commands }, callerPatienceMs);
  await store.persist(() => store.engine.logs.append(commandLog(batch), bytes), callerPatienceMs);
  const queue = queueOf((history.header as BatchHeader).pipeline, first?.type === 'replay' ? first.version : undefined);
  await enqueue(store, queue, { batch, command: id });
  await history.refresh();
  if (history.holder) nudge(store, history.holder.worker, batch);
  return id;
}

/** Becomes the batch's owner for one write. Resolves with false if a living worker has it. */
async function writeUnowned(
  store: Store,
  history: BatchHistory,
  commands: readonly Command[],
  sender: string,
): Promise<boolean> {
  const { batch } = history;
  for (;;) {
    const { holder, sequence } = history;
    if (holder && (await store.engine.presence.probe(holder.worker)) !== 'gone') return false;
    const items = commands.flatMap((command) =>
      command.type === 'replay'
        ? []
        : entriesFor(command, history.runs[command.run] as RunHistory, sender, store.clock.now()),
    );
    const write = store.uniqueId();
    // The holder stays, so that the next owner still knows that it died.
    const bytes = await sealRecord(store, batch, { write, holder, items }, callerPatienceMs);
    const isWritten = await appendAfter(store, batch, { expected: sequence, write, bytes }, callerPatienceMs);
    await history.refresh();
    if (!isWritten) continue;
    if (history.hasEnded) await listEnded(store, history, true);
    return true;
  }
}

/** Updates the indexes for a batch whose runs have all ended. */
export async function listEnded(
  store: Store,
  {
    batch,
    header,
    hasOpenLetters,
    runs,
  }: Pick<BatchHistory, 'batch' | 'header' | 'hasOpenLetters'> & { runs: readonly Pick<RunHistory, 'status'>[] },
  hadLetters: boolean,
): Promise<void> {
  const statuses = runs.map((run) => run.status);
  await Promise.all([
    listBatch(store, 'runs', batch, header as BatchHeader, statuses),
    hadLetters && !hasOpenLetters && unlistLetters(store, batch),
  ]);
}

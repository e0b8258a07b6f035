import { cancelledEntry } from '@spillway/actors';
import { addTo, rangesOf, UsageError, type Failure, type Ranges } from '@spillway/base';
import { decodeMessage, passOverDamage } from '@spillway/engine';
import { isFinalState, packFailedRows } from '@spillway/history';
import type { ActorEntry, AnswerEntry, Entry, Params, RunHistory, RunStatus } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { listBatch, listUnsettled, relist } from '../indexes/catalog.ts';
import { moveOut } from '../ownership/moves.ts';
import { commandLog, openRecord, sealRecord, type BatchHeader, type StoredRecord } from '../log/records.ts';
import { noteCancelled } from '../parking/delayed-batches.ts';
import { tidyWakesOf } from '../parking/parked-batches.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { enqueue, nudge, queueOf } from '../ownership/work-queue.ts';

/** A command with no answer is sent again, in case the store has lost it: after this long, and then twice as long each time. */
const resendAfterMs = 15_000;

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

export type ReplayCommand = Command & { readonly type: 'replay' };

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

/** The entries that carry out a cancel or a discard on a run that nobody is supervising. They need none of its code. */
export function entriesFor(
  command: Command & { type: 'cancel' | 'discard' },
  history: RunHistory,
  { status, worker, at }: { status: RunStatus; worker: string; at: number },
): Entry[] {
  const answer: Entry = { type: 'answer', run: command.run, command: command.id };
  if (command.type === 'discard')
    return [{ type: 'letterState', run: command.run, numbers: command.letters, state: 'discarded' }, answer];
  if (isFinalState(status)) return [answer];
  const cancelled = cancelledEntry(command.run, { path: history.pipeline, attempt: 1, worker, at });
  const early = earlyLetters(history);
  const closed: Entry[] =
    early.length > 0 ? [{ type: 'letterState', run: command.run, numbers: rangesOf(early), state: 'abandoned' }] : [];
  // A replay that has healed all its letters needs another, or nothing could resume it.
  const needsLetter = history.revision > 1 && history.openLetters === early.length;
  return [...closed, ...(needsLetter ? withLetter(cancelled, history) : [cancelled]), answer];
}

/** The open letters of the nodes that have had only the first rows of their input. A replay tries those rows afresh. */
function earlyLetters({ actors, letters, revision }: RunHistory): number[] {
  return [...actors.values()]
    .filter(({ state, detail }) => !isFinalState(state) && detail.earlyIn?.includes(revision))
    .flatMap(({ path }) => letters.openInside(path))
    .sort((a, b) => a - b);
}

function withLetter(cancelled: ActorEntry, { letters, lastDatum, submitted }: RunHistory): Entry[] {
  const { run, path, at } = cancelled;
  const failure = cancelled.failure as Failure;
  const { kind, code, message } = failure;
  const [id, letter] = [lastDatum + 1, letters.nextNumber];
  const { rows, sharedContent: content } = packFailedRows([
    { input: undefined, failures: [failure], letter: undefined },
  ]);
  return [
    { type: 'datum', run, id, rows, content },
    {
      type: 'letters',
      run,
      path,
      numbers: rangesOf([letter]),
      at,
      cause: { kind, code, message },
      troubles: id,
      input: submitted?.input,
    },
    { ...cancelled, letter },
  ];
}

/**
 * Has `orders`, which are all of one type, carried out on runs of one batch. Resolves with the journal's answer to each.
 * `wait` passes a little time between looks at the journal.
 */
export async function command(
  store: Store,
  history: BatchHistory,
  orders: readonly Order[],
  sender: string,
  wait: () => Promise<void>,
): Promise<AnswerEntry[]> {
  const id = store.uniqueId();
  const answerTo = ({ run }: Order): AnswerEntry | undefined => history.runs[run]?.answerTo(id);
  const sentTo = new Map<Order, BatchHistory>();
  for (const { run } of orders) history.track(run);
  await history.catchUp();
  const began = store.clock.now();
  for (let resends = 0; ;) {
    if (store.clock.now() - began > resendAfterMs * 2 ** resends) {
      resends++;
      // No worker will ever answer if the journal is damaged, which only reading all of it shows.
      for (const { batch } of new Set(sentTo.values())) await BatchHistory.read(store, batch);
      sentTo.clear();
    }
    // A run that moves leaves its unanswered commands behind, so they are sent after it.
    const unsent = new Map<BatchHistory, Command[]>();
    for (const order of orders.filter((one) => !answerTo(one))) {
      const { home, run } = history.homeOf(order.run);
      if (!home.header) {
        throw new UsageError(`Run ${history.runs[order.run]?.id ?? history.batch} has ended and is no longer kept.`, {
          code: 'notFound',
        });
      }
      if (sentTo.get(order) === home) continue;
      sentTo.set(order, home);
      addTo(unsent, home, { ...order, run, id });
    }
    await Promise.all([...unsent].map(([home, commands]) => send(store, home, commands, sender)));
    if (orders.every(answerTo)) return orders.map(answerTo) as AnswerEntry[];
    await wait();
    await history.refresh();
    if (!orders.every(answerTo)) await history.noticeRemoval();
  }
}

/** A cancel or a discard is written at once if no living worker has the batch. Anything else is stored for the owner. */
async function send(store: Store, history: BatchHistory, commands: readonly Command[], sender: string): Promise<void> {
  const { batch, blobOwner, start } = history;
  const first = commands[0] as Command;
  if (first.type !== 'replay' && (await writeUnowned(store, history, commands, sender))) return;
  const bytes = await sealRecord(store, blobOwner, { write: first.id, start, items: commands }, callerPatienceMs);
  await store.persist(() => store.engine.logs.append(commandLog(batch), bytes), callerPatienceMs);
  const queue = queueOf((history.header as BatchHeader).pipeline, first.type === 'replay' ? first.version : undefined);
  await enqueue(store, queue, { batch, command: first.id });
  await history.refresh();
  if (history.holder) nudge(store, history.holder.worker, batch);
}

/** Resolves with false if a living worker has the batch. */
async function writeUnowned(
  store: Store,
  history: BatchHistory,
  commands: readonly Command[],
  sender: string,
): Promise<boolean> {
  for (;;) {
    const { header, holder, parked } = history;
    if (!header) return true;
    if (holder && (await store.engine.presence.probe(holder.worker)) !== 'gone') return false;
    if (!(await moveOut(store, history, []))) continue;
    // What a cancel does to letters depends on the run's actors, which an outline does not have.
    const needsActors = commands.some(({ type, run }) => type === 'cancel' && history.runs[run]?.openLetters);
    const { runs } = needsActors ? await BatchHistory.read(store, history.batch, 'resumable') : history;
    const items = commands.flatMap((one) => {
      if (one.type === 'replay' || history.moves.has(one.run)) return [];
      const run = (runs[one.run] ?? history.runs[one.run]) as RunHistory;
      return entriesFor(one, run, { status: run.status, worker: sender, at: store.clock.date() });
    });
    if (history.holder?.worker !== holder?.worker) continue;
    const opensLetter = items.some(({ type }) => type === 'letters');
    const hasLetters = opensLetter || history.openLetters > 0;
    if (opensLetter) await listBatch(store, 'letters', history.batch, header);
    if (hasLetters) await listUnsettled(store, history);
    if (!(await history.append(items))) continue;
    // It may only have been reconnecting.
    if (holder) nudge(store, holder.worker, history.batch);
    if (hasLetters && history.unfinished.length > 0) await listUnsettled(store, history);
    await relist(store, history);
    if (parked && !history.parked) await tidyWakesOf(store, history.batch, parked);
    if (commands[0]?.type === 'cancel') await noteCancelled(store, history);
    if (commands[0]?.type === 'cancel' && parked) await queueWaitingReplays(store, history);
    return true;
  }
}

/** A replay waits for its run to end, and gives up its message if the batch parks meanwhile. */
async function queueWaitingReplays(store: Store, history: BatchHistory): Promise<void> {
  const { batch, header, runs } = history;
  const { commands } = await readCommands(store, history, 0);
  const queues = new Map<string, string>();
  for (const one of unanswered(history, commands))
    if (header && one.type === 'replay' && isFinalState(runs[one.run]?.status ?? 'pending'))
      queues.set(queueOf(header.pipeline, one.version), one.id);
  await Promise.all([...queues].map(([queue, id]) => enqueue(store, queue, { batch, command: id })));
}

/** The commands that are still to be carried out in this batch. */
export function unanswered(history: BatchHistory, commands: readonly Command[]): Command[] {
  return commands.filter(({ id, run }) => !history.moves.has(run) && !history.runs[run]?.answerTo(id));
}

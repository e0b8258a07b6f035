import { addTo, UsageError } from '@spillway/base';
import { isFinalState } from '@spillway/history';
import type { AnswerEntry, Entry, RunHistory } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { listBatch, listUnsettled, relist } from '../indexes/catalog.ts';
import { moveOut } from '../ownership/moves.ts';
import { commandLog, sealRecord, type BatchHeader, type RecordHead } from '../log/records.ts';
import { noteStatusChange } from '../parking/delayed-batches.ts';
import { listParked, parkedUntilResumed, tidyWakesOf } from '../parking/parked-batches.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { enqueue, nudge, queueOf } from '../ownership/work-queue.ts';
import { readCommands, unanswered, type Command, type Order } from './commands.ts';
import { entriesFor } from './entries.ts';

/** A command with no answer is sent again, in case the store has lost it: after this long, and then twice as long each time. */
const resendAfterMs = 15_000;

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

/** All but a replay is written at once if no living worker has the batch. Anything else is stored for the owner. */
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
    const { type } = commands[0] as Command;
    if (type === 'resume') items.push(...(await answersToPauses(store, history, commands)));
    const standing = standingAfter(store, history, items);
    const queues = new Set(
      statusesIn(items).flatMap(([run, status]) =>
        status === 'pending' ? [queueOf(header.pipeline, history.runs[run]?.replay?.version)] : [],
      ),
    );
    // Listed first, so that a sweep finds the batch if this process dies before it has queued it.
    if (queues.size > 0) await listBatch(store, 'runs', history.batch, header);
    const opensLetter = items.some(({ type }) => type === 'letters');
    const hasLetters = opensLetter || history.openLetters > 0;
    if (opensLetter) await listBatch(store, 'letters', history.batch, header);
    if (hasLetters) await listUnsettled(store, history);
    if (!(await history.append(items, standing))) continue;
    for (const queue of queues) await enqueue(store, queue, { batch: history.batch });
    // It may only have been reconnecting.
    if (holder) nudge(store, holder.worker, history.batch);
    if (hasLetters && history.unfinished.length > 0) await listUnsettled(store, history);
    await relist(store, history);
    if (standing.parked && standing.parked !== parked)
      await listParked(store, history.batch, { ...header, parked: standing.parked }, history.sequence);
    if (parked && parked.until !== history.parked?.until) await tidyWakesOf(store, history.batch, parked);
    if (type !== 'discard') await noteStatusChange(store, history);
    if (type === 'cancel' && parked) await queueWaitingReplays(store, history);
    return true;
  }
}

function statusesIn(entries: readonly Entry[]): (readonly [run: number, status: string])[] {
  return entries.flatMap((entry) =>
    entry.type === 'actor' && entry.kind === 'run' ? [[entry.run, entry.state] as const] : [],
  );
}

/** Who has the batch once the entries are stored, and until when it is parked. */
function standingAfter(
  store: Store,
  history: BatchHistory,
  entries: readonly Entry[],
): Pick<RecordHead, 'holder' | 'parked'> {
  const { header, holder, parked, runs, unfinished } = history;
  const changes = new Map(statusesIn(entries));
  const open = unfinished
    .map((run) => changes.get(run) ?? (runs[run] as RunHistory).status)
    .filter((status) => !isFinalState(status));
  if (open.length === 0 || [...changes.values()].includes('pending')) return { holder };
  if (open.every((status) => status === 'paused')) return { parked: parkedUntilResumed(store, header as BatchHeader) };
  return { holder, parked };
}

/** A pause that its owner did not live to finish must not stop the run after it has been resumed. */
async function answersToPauses(store: Store, history: BatchHistory, resumes: readonly Command[]): Promise<Entry[]> {
  const { commands } = await readCommands(store, history, 0);
  return unanswered(history, commands)
    .filter(({ type, run }) => type === 'pause' && resumes.some((resume) => resume.run === run))
    .map(({ run, id }) => ({ type: 'answer', run, command: id }));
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

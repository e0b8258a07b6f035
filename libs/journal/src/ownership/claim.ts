import { misfitOf } from '@spillway/actors';
import type { Registry } from '@spillway/graph';
import { clockErrorMs } from '@spillway/base';
import type { RunHistory } from '@spillway/history';
import { BatchHistory } from '../log/batch-history.ts';
import { relist } from '../indexes/catalog.ts';
import { readCommands, unanswered, type Command, type CommandsRead } from '../commands/commands.ts';
import { isMostlyOver, moveOut } from './moves.ts';
import { headOf, journalLog, nameOfJournal, type BatchHeader, type Holder, type Parked } from '../log/records.ts';
import { isDelayed } from '../parking/delayed-batches.ts';
import { isParked } from '../parking/parked-batches.ts';
import { finishRemoval } from '../retention/removal.ts';
import { callerPatienceMs, type Store } from '../store.ts';
import { nudge, type WorkMessage } from './work-queue.ts';
import type { OwnRuns } from './own-runs.ts';

/** Too short for a batch to be run and removed, and for a server to be killed and started after that. */
const recentMs = 5000;

/** What the journal says of the batch that a message names. */
export type Verdict =
  /** There is nothing left for the message to do. */
  | { readonly type: 'found.finished' }
  /** A living worker has it. */
  | { readonly type: 'found.owned' }
  /** This worker's code does not fit its run. */
  | { readonly type: 'found.unfit' }
  /** This worker takes only its own runs, and these are another's. */
  | { readonly type: 'found.foreign' }
  | { readonly type: 'found.parked'; readonly parked: Parked }
  | { readonly type: 'found.delayed'; readonly header: BatchHeader }
  | {
      readonly type: 'found.claimable';
      readonly history: BatchHistory;
      readonly afterCrash: boolean;
      readonly commands: CommandsRead | undefined;
    };

/** Reads the batch that a message names, and first moves out the runs that should not stay in it. */
export async function examine(
  store: Store,
  registry: Registry,
  { batch, first, command }: WorkMessage,
  claimant: Holder,
  own?: OwnRuns,
): Promise<Verdict> {
  const { logs, presence } = store.engine;
  const isForeign = own !== undefined && !(await own.has(batch));
  if (first && !isForeign) {
    // A fresh batch is claimed on trust: if the journal has moved on, the claim fails and it is read after all.
    const fresh = new BatchHistory(store, batch);
    await fresh.take(first);
    if (!(await isBroughtBack(store, fresh, first.sequence))) return claimable(store, fresh, false);
  }
  const history = new BatchHistory(store, batch, isForeign ? 'outline' : 'resumable');
  for (;;) {
    const last = await store.persist(() => logs.last(journalLog(batch)), callerPatienceMs);
    if (!last) {
      const message = `${nameOfJournal(batch)} is queued, but not stored: retention has removed it, or the store has lost it.`;
      store.logger.warn({ batch }, message);
      return { type: 'found.finished' };
    }
    const { holder, header, parked } = headOf(batch, last);
    if (!command && isParked(parked, store.clock.date())) return { type: 'found.parked', parked };
    const isAlive =
      holder !== undefined && (await store.persist(() => presence.probe(holder.worker), callerPatienceMs)) === 'alive';
    // The same message delivered again is taken over, since its holder can no longer answer for it. That is no crash.
    // So is a batch that the claimant itself let go without saying so.
    if (isAlive && holder.lease !== claimant.lease && holder.worker !== claimant.worker && !header) {
      if (command) nudge(store, holder.worker, batch);
      return { type: 'found.owned' };
    }
    await (header && !history.header ? history.take(last) : history.refresh());
    if (!history.header || (await store.persist(() => finishRemoval(store, history), callerPatienceMs)))
      return { type: 'found.finished' };
    if (history.holder?.worker !== holder?.worker) continue;
    if (isDelayed(store, history.header) && history.unfinished.length > 0)
      return { type: 'found.delayed', header: history.header };
    if (isForeign && history.active.length > 0) return { type: 'found.foreign' };
    const afterCrash = holder !== undefined && !isAlive;
    if (header && !header.isMoved && !command) return claimable(store, history, afterCrash);
    const commands = await readCommands(store, history, 0);
    const open = unanswered(history, commands.commands);
    if (isForeign && open.length > 0) return { type: 'found.foreign' };
    // Read before the claim, so that a journal which is damaged before its checkpoint is set aside like any other.
    if (open.some(({ type }) => type === 'replay')) await history.readWhole();
    // The message of a command that has been answered.
    if (open.length === 0 && isParked(history.parked, store.clock.date()) && !hasMoveToFinish(history))
      return { type: 'found.parked', parked: history.parked };
    if (isForeign && (history.unfinished.length > 0 || history.holder)) return { type: 'found.foreign' };
    const verdict = await prepare(store, registry, history, open, afterCrash);
    if (verdict)
      return verdict === 'found.claimable' ? claimable(store, history, afterCrash, commands) : { type: verdict };
  }
}

function hasMoveToFinish({ moves }: BatchHistory): boolean {
  return [...moves.values()].includes('moving');
}

async function claimable(
  store: Store,
  history: BatchHistory,
  afterCrash: boolean,
  commands?: CommandsRead,
): Promise<Verdict> {
  if (hasOldTimers(history, store.clock.date()))
    await store.persist(() => store.engine.clock.check(), callerPatienceMs);
  return { type: 'found.claimable', history, afterCrash, commands };
}

/** Whether the batch was removed, and a killed server has brought its message back. A recent batch is spared the read. */
async function isBroughtBack(store: Store, { header }: BatchHistory, start: number): Promise<boolean> {
  const ageMs = store.clock.date() - (header?.at ?? 0);
  return ageMs > recentMs && store.persist(() => store.removals.has(start), callerPatienceMs);
}

/**
 * Whether deadlines or timers of the batch seem to have been running for a while. Its claimant must then make sure of the date:
 * if the store's clock has just been set back, it may be the last to know.
 */
function hasOldTimers({ header, records, runs }: BatchHistory, date: number): boolean {
  const isOld = date - (header?.at ?? date) > clockErrorMs;
  return isOld && (records > 1 || runs.some(({ submitted }) => submitted?.deadlineAt !== undefined));
}

/** Undefined if another writer got in between. */
async function prepare(
  store: Store,
  registry: Registry,
  history: BatchHistory,
  commands: readonly Command[],
  afterCrash: boolean,
): Promise<'found.claimable' | 'found.finished' | 'found.unfit' | undefined> {
  const { unfinished, runs } = history;
  const misfits = history.active.flatMap((number) => {
    const run = runs[number] as RunHistory;
    const misfit = commands.some((one) => (one.type === 'cancel' || one.type === 'pause') && one.run === number)
      ? undefined
      : misfitOf(run, registry, run.revision);
    return misfit === undefined ? [] : [{ number, run, misfit }];
  });
  const [unfit] = misfits;
  if (unfit?.run.root && runs.length === 1) {
    const { path, state, detail } = unfit.run.root;
    const waitingFor = `a worker whose code fits it: ${unfit.misfit} on the one that tried`;
    if (detail.waitingFor === waitingFor) return 'found.unfit';
    store.logger.warn({ runId: unfit.run.id }, `Run ${unfit.run.id} waits for ${waitingFor}.`);
    return (await history.append([
      { type: 'actor', run: 0, path, kind: 'run', state, at: store.clock.date(), waitingFor },
    ]))
      ? 'found.unfit'
      : undefined;
  }
  // One crash is usually chance. After a second, the runs part, so that one which kills workers takes fewer with it.
  const shouldPart =
    (afterCrash && history.takeovers > 0) || isMostlyOver(history, unfinished.length, store.clock.date());
  const leaving = runs.length === 1 ? [] : shouldPart ? unfinished : misfits.map(({ number }) => number);
  if (!(await moveOut(store, history, leaving))) return undefined;
  if (history.unfinished.length > 0 || history.holder || unanswered(history, commands).length > 0)
    return 'found.claimable';
  // Its last owner may have died between closing it and saying so in the indexes.
  await relist(store, history);
  return 'found.finished';
}

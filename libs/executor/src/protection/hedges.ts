import type { Cancel, Clock } from '@spillway/base';
import { endsTask, type Reporter, type StopTask, type Task } from '@spillway/history';
import { isResult, Race } from './race.ts';
import type { Count } from './shared.ts';

const callsPerHedge = 10;
/** So that a quiet hour does not pay for doubling the load on a service that has turned slow. */
const mostSavedCalls = 1000;

export interface Dispatch {
  dispatch(task: Task, report: Reporter): StopTask;
  /** As `dispatch`, to a worker other than `worker` if one will take it. */
  dispatchAwayFrom(worker: string, task: Task, report: Reporter): Cancel;
}

/** Makes second attempts at slow calls. Every worker keeps to a tenth of a node's calls, so the cluster does. */
export class Hedges {
  /** For each node, the calls that have not yet paid for a hedge. */
  private readonly savedCalls = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    private readonly dispatcher: () => Dispatch,
    private readonly count: Count,
  ) {}

  /** Counts one call of the task's node. `again` gives a task that makes that call alone. */
  race({ pipeline, node, protection }: Task, again: () => Task): Race {
    const saved = (): number => this.savedCalls.get(node) ?? 0;
    this.savedCalls.set(node, Math.min(mostSavedCalls, saved() + 1));
    this.count(pipeline, 'hedgeable', node);
    return new Race({
      clock: this.clock,
      afterMs: protection?.hedgeAfterMs ?? Infinity,
      hedge: (worker, report) => {
        if (saved() < callsPerHedge) return undefined;
        this.savedCalls.set(node, saved() - callsPerHedge);
        this.count(pipeline, 'hedged', node);
        // Urgent, so that it never waits out an outage.
        return this.dispatcher().dispatchAwayFrom(worker, { ...again(), protection: { isUrgent: true } }, report);
      },
      won: () => this.count(pipeline, 'hedgeWon', node),
    });
  }

  /** Dispatches a task that is one call. Its supervisor hears of one attempt, with one outcome. */
  dispatch(task: Task, report: Reporter): StopTask {
    const race = this.race(task, () => task);
    let worker = '';
    const cancel = this.dispatcher().dispatch(task, (news) => {
      if (endsTask(news)) {
        race.callEnded(isResult(news), () => void report(news));
        return undefined;
      }
      if (news.type === 'started') race.callBegan((worker = news.worker));
      else if (news.type === 'held' && news.waitingFor) race.callHeld();
      else if (news.type === 'held') race.callBegan(worker);
      return report(news);
    });
    race.onWin = (result, winner) => {
      cancel();
      if (winner) void report({ type: 'started', worker: winner });
      void report(result);
    };
    return (when) => {
      if (when !== 'afterItsCalls') race.cancel();
      cancel(when);
    };
  }
}

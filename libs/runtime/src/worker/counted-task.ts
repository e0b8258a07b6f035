import { Ticket } from '@spillway/executor';
import { endsTask, type Report, type Reporter, type StopTask, type Task } from '@spillway/history';

interface Counts {
  waiting: number;
  running: number;
}

/** Keeps one task counted as waiting or running, in its worker's totals and in its pool's, until it ends. */
export class CountedTask extends Ticket {
  private phase: keyof Counts | undefined;

  constructor(
    task: Task,
    report: Reporter,
    isMovable: boolean,
    private readonly ofWorker: Counts,
    private readonly ofPool: Counts,
  ) {
    super(task, report, isMovable);
    this.enter('waiting');
  }

  protected override tell(news: Report): ReturnType<Reporter> {
    if (news.type === 'started') this.enter('running');
    else if (news.type === 'held') this.enter(news.waitingFor ? 'waiting' : 'running');
    else if (endsTask(news)) this.enter(undefined);
    return super.tell(news);
  }

  override cancel(when?: Parameters<StopTask>[0]): void {
    if (when !== 'afterItsCalls') this.enter(undefined);
    super.cancel(when);
  }

  private enter(next: keyof Counts | undefined): void {
    const waiting = Number(next === 'waiting') - Number(this.phase === 'waiting');
    const running = Number(next === 'running') - Number(this.phase === 'running');
    this.ofWorker.waiting += waiting;
    this.ofWorker.running += running;
    this.ofPool.waiting += waiting;
    this.ofPool.running += running;
    this.phase = next;
  }
}

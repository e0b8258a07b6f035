import type { Cancel } from '@spillway/base';
import { endsTask, type Report, type Reporter } from '@spillway/history';

interface Counts {
  waiting: number;
  running: number;
}

/** Keeps one task counted as waiting or running, in its worker's totals and in its pool's, until it ends. */
export class CountedTask {
  withdraw: Cancel | undefined;
  private phase: keyof Counts | undefined;

  constructor(
    private readonly ofWorker: Counts,
    private readonly ofPool: Counts,
    private readonly report: Reporter,
  ) {
    this.enter('waiting');
  }

  hear(news: Report): ReturnType<Reporter> {
    if (news.type === 'started') this.enter('running');
    else if (news.type === 'held') this.enter(news.waitingFor ? 'waiting' : 'running');
    else if (endsTask(news)) this.enter(undefined);
    return this.report(news);
  }

  cancel(): void {
    this.enter(undefined);
    this.withdraw?.();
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

import { pipeline, Registry, type Ref } from '@spillway/graph';
import type { Task } from '@spillway/history';
import { describe, expect, it } from 'vitest';
import { ranking } from './rank.ts';
import { Scheduler } from './scheduler.ts';
import { Ticket } from './ticket.ts';

const same = <T>(value: T): T => value;
const inner = pipeline('inner', (flow, rows: Ref<number[]>) => flow.map('y', flow.map('x', rows, same), same));
const outer = pipeline('p', (flow, rows: Ref<number[]>) => {
  const parts = flow.partition('b', flow.map('a', rows, same), inner, { size: 1 });
  return flow.map('c', parts, same);
});
const chunk = { rows: { places: [], lanes: 1, endsAt: Infinity } };
const online = { isDurable: false };

type Details = Partial<Task> & { readonly hasBegun?: boolean };

class Worker {
  readonly scheduler: Scheduler;
  readonly running: Ticket[] = [];

  constructor(slots: number, threads = Infinity) {
    this.scheduler = new Scheduler({ slots, threads }, ranking(new Registry([outer])));
  }

  add(runId: string, count = 1, { hasBegun = false, ...details }: Details = {}): this {
    const task = { runId, pipeline: 'p', node: 'p/a', path: 'p/a', isDurable: true, attempt: 1, ...details } as Task;
    for (let n = 0; n < count; n++) this.scheduler.add(new Ticket(task, () => undefined, true), hasBegun);
    return this;
  }

  /** Fills the free slots, and gives the runs that got them. */
  fill(): string {
    const before = this.running.length;
    for (let ticket; (ticket = this.scheduler.take());) this.running.push(ticket);
    return runsOf(this.running.slice(before));
  }

  endOldest(): this {
    this.scheduler.end(this.running.shift() as Ticket);
    return this;
  }

  /** Ends each task as soon as it has begun. */
  serve(count: number): Ticket[] {
    return Array.from({ length: count }, () => {
      const ticket = this.scheduler.take() as Ticket;
      this.scheduler.end(ticket);
      return ticket;
    });
  }

  order(count: number): string {
    return runsOf(this.serve(count));
  }
}

const runsOf = (tickets: Ticket[]) => tickets.map(({ task }) => task.runId).join('');

describe('who goes next', () => {
  it('is an online run, but a durable one after seven of them', () => {
    expect(new Worker(1).add('d', 9).add('o', 20, online).order(17)).toBe('ooooooodooooooodo');
  });

  it('is a durable run that has no slot, before an online run gets its second', () => {
    expect(new Worker(5).add('d', 9).add('o', 9, online).fill()).toBe('odooo');
  });

  it('is the higher priority, for as long as it waits', () => {
    const worker = new Worker(1).add('l', 1, { priority: -1 }).add('n').add('h', 10, { priority: 2 });
    expect(worker.order(12)).toBe('hhhhhhhhhhnl');
  });

  it('is each group in turn, however many runs it has', () => {
    const worker = new Worker(1);
    for (const run of 'abcd') worker.add(run, 1, { group: 'large' });
    expect(worker.add('x', 3, { group: 'small' }).order(7)).toBe('axbxcxd');
  });

  it('is each wide run in turn', () => {
    expect(new Worker(9).add('a', 100).add('b', 100).add('c', 100).fill()).toBe('abcabcabc');
  });

  it.each([2, 3, 8])('is a new run, though three wide ones fill %i slots', (slots) => {
    const worker = new Worker(slots).add('a', 100).add('b', 100).add('c', 100);
    worker.fill();
    for (let call = 0; call < 4; call++) worker.endOldest().fill();
    expect(worker.add('s').endOldest().fill()).toBe('s');
  });

  it('is a run that has begun, while new ones get one turn in each round', () => {
    const worker = new Worker(1);
    for (let run = 0; run < 20; run++) worker.add(`${run}`);
    for (const run of 'abc') worker.add(run, 3, { hasBegun: true });
    expect(worker.order(12)).toBe('abc0abc1ab2c');
  });

  it('leaves at most 16 of 1,000 fan-outs half done at any time', () => {
    const worker = new Worker(1);
    for (let run = 0; run < 1000; run++) worker.add(`${run}`, 20);
    const done = new Map<string, number>();
    let most = 0;
    for (const { task } of worker.serve(20_000)) {
      done.set(task.runId, (done.get(task.runId) ?? 0) + 1);
      if (done.get(task.runId) === 20) done.delete(task.runId);
      most = Math.max(most, done.size);
    }
    expect(most).toBeLessThanOrEqual(16);
  });

  it('is the node furthest downstream in a run, also through a called pipeline', () => {
    const worker = new Worker(1);
    for (const path of ['p/b/0/x/0', 'p/a/7', 'p/c/0', 'p/b/1/y/0', 'p/a/8', 'p/b/2/x/0'])
      worker.add('r', 1, { path, node: path.replace(/^p\/b\/\d/, 'inner').replace(/\/\d$/, '') });
    const paths = worker.serve(6).map(({ task }) => task.path);
    expect(paths).toEqual(['p/c/0', 'p/b/1/y/0', 'p/b/0/x/0', 'p/b/2/x/0', 'p/a/7', 'p/a/8']);
  });

  it("is a run's oldest task, once it has been passed over seven times", () => {
    const worker = new Worker(1).add('r').add('r', 20, { node: 'p/c', path: 'p/c' });
    expect(worker.serve(9).findIndex(({ task }) => task.node === 'p/a')).toBe(7);
  });

  it('is not an isolated task with no thread, nor a second quarantined one, and neither holds up the rest', () => {
    const worker = new Worker(9, 1).add('i', 3, { isIsolated: true }).add('q', 3, { isQuarantined: true }).add('p', 3);
    expect(worker.fill()).toBe('iqppp');
    expect(worker.endOldest().fill()).toBe('i');
    expect(worker.endOldest().fill()).toBe('q');
  });
});

describe('a chunk on a full worker', () => {
  const givingWay = ({ running, scheduler }: Worker, heldMs = 0) =>
    runsOf(running.filter((ticket) => scheduler.mustGiveWay(ticket, heldMs)));

  it('keeps its slot while only runs that have slots wait', () => {
    const worker = new Worker(4).add('a', 9, chunk).add('b', 9, chunk);
    worker.fill();
    expect(givingWay(worker, 60_000)).toBe('');
  });

  it('gives way, one for each run that has no slot', () => {
    const worker = new Worker(6).add('a', 9, chunk).add('b', 9, chunk);
    worker.fill();
    expect(givingWay(worker.add('s').add('t'))).toBe('ab');
  });

  it("gives up its run's last slot only after 100 ms", () => {
    const worker = new Worker(1).add('a', 9, chunk);
    worker.fill();
    worker.add('s');
    expect([givingWay(worker, 99), givingWay(worker, 100)]).toEqual(['', 'a']);
  });

  it('gives up its thread to an isolated task, though slots are free', () => {
    const worker = new Worker(9, 2).add('a', 9, { ...chunk, isIsolated: true }).add('b', 2, chunk);
    worker.fill();
    expect(givingWay(worker.add('s', 1, { isIsolated: true }))).toBe('a');
  });
});

describe('a full worker', () => {
  const takes = ({ scheduler }: Worker, pipeline = 'p', isOnline = false) =>
    scheduler.makesRoomForRun(pipeline, isOnline, 0);
  const withRuns = (worker: Worker, runs: number, tasks: number, details?: Details) => {
    for (let run = 0; run < runs; run++) worker.add(`${tasks} ${run}`, tasks, details);
    worker.fill();
    return worker;
  };

  it('takes a run if wide runs are what fills it', () => {
    const worker = withRuns(new Worker(2), 3, 100);
    expect([worker.scheduler.hasRoomForRun(), takes(worker)]).toEqual([false, true]);
  });

  it('takes no more of a pipeline that has 16 wide runs there, but takes those of another', () => {
    const worker = withRuns(new Worker(8), 16, 100);
    expect([takes(worker, 'p'), takes(worker, 'other')]).toEqual([false, true]);
  });

  it('leaves runs to other workers once 32 wait for their first slot', () => {
    const worker = withRuns(withRuns(new Worker(100), 1, 200), 31, 1);
    expect([takes(worker), takes(worker.add('last'))]).toEqual([true, false]);
  });

  it.each([true, false])('that narrow runs fill takes only runs of the other kind (online: %s)', (isOnline) => {
    const worker = withRuns(new Worker(8), 8, 1, { isDurable: !isOnline });
    expect([takes(worker, 'p', isOnline), takes(worker, 'p', !isOnline)]).toEqual([false, true]);
  });

  it('gives away the tasks of wide runs first, and those of online runs last', () => {
    const worker = withRuns(new Worker(1), 1, 1).add('w', 3);
    worker.endOldest().fill();
    worker.add('o', 1, online).add('s');
    expect(runsOf([1, 2, 3, 4].map(() => worker.scheduler.takeSpare(false) as Ticket))).toBe('wwso');
  });

  it('has all its room again when its tasks have ended or been withdrawn', () => {
    const worker = withRuns(withRuns(new Worker(4), 20, 5, { attempt: 2 }), 40, 1, { group: 'g' });
    while (worker.scheduler.takeSpare(false));
    while (worker.running.length > 0) worker.endOldest();
    const { scheduler } = worker;
    expect([3, 4].map((promised) => scheduler.hasRoomForRun(promised))).toEqual([true, false]);
    expect([3, 4].map((promised) => scheduler.makesRoomForRun('p', false, promised))).toEqual([true, false]);
  });
});

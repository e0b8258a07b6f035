import { sleep, type Clock } from '@spillway/base';
import type { AnyFunction, Node } from '@spillway/graph';
import type { Report, RowWork, Task } from '@spillway/history';
import { Datum, rowCount } from '@spillway/values';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Job, type Tools } from './job.ts';
import { performRows } from './perform-rows.ts';
import { performStep } from './perform-step.ts';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const clock = {
  now: () => Date.now(),
  date: () => Date.now(),
  at(time: number, callback: () => void) {
    const timer = setTimeout(callback, time - Date.now());
    return () => clearTimeout(timer);
  },
  soon: (callback: () => void) => queueMicrotask(callback),
} as unknown as Clock;

const never = new Promise<never>(() => undefined);

interface Options {
  readonly input?: unknown[];
  readonly work?: Partial<RowWork>;
  readonly commit?: () => Promise<void>;
}

/** Starts a job. `counts` gets the number of rows in each report that it sends before its last. */
function start(kind: 'source' | 'map', handler: (row: never) => unknown, { input = [], work, commit }: Options = {}) {
  const counts: (number | undefined)[] = [];
  const report = (news: Report): Promise<void> | undefined => {
    if ('value' in news) counts.push(rowCount(news.value));
    return commit?.();
  };
  const task = { input: Datum.of(input), attempt: 1, timeoutMs: 0 } as Task;
  const tools = { clock, functionOf: () => handler as AnyFunction } as unknown as Tools;
  const job = new Job(task, { kind, options: {} } as Node, { report }, tools);
  const last =
    kind === 'source'
      ? new Promise<Report>((finish) => void performStep(Object.assign(job, { finish })))
      : performRows(job, { places: [0, input.length], lanes: 1, endsAt: Infinity, ...work });
  return { counts, last };
}

describe('a source', () => {
  it('reports full chunks while it is fast', async () => {
    const { counts, last } = start('source', () => new Array<number>(2500).fill(1));
    await last;
    expect(counts).toEqual([1000, 1000, 500]);
    expect(vi.getTimerCount()).toBe(0);
  });

  it('reports the rows that it has after 50 ms, though its generator has stalled', async () => {
    const { counts } = start('source', async function* () {
      yield* [1, 2, 3];
      await never;
    });
    await vi.advanceTimersByTimeAsync(49);
    expect(counts).toEqual([]);
    await vi.advanceTimersByTimeAsync(1);
    expect(counts).toEqual([3]);
  });

  it('reports the rows of a generator that blocks the thread', async () => {
    const { counts, last } = start('source', function* () {
      for (let row = 0; row < 6; row++) {
        vi.setSystemTime(Date.now() + 20);
        yield row;
      }
    });
    await last;
    expect(counts).toEqual([4, 2]);
  });

  it('reports a steady trickle less and less often, down to once a second', async () => {
    const { counts } = start('source', async function* () {
      for (let row = 0; row < 200; row++) yield await sleep(clock, 101);
    });
    await vi.advanceTimersByTimeAsync(20_000);
    expect(counts.slice(0, 3)).toEqual([1, 1, 1]);
    expect(counts.slice(-3)).toEqual([10, 10, 10]);
  });

  it('reads at most one more row while a chunk waits to be committed', async () => {
    let made = 0;
    async function* trickle(): AsyncIterable<number> {
      while (made < 100) yield await sleep(clock, 30).then(() => ++made);
    }
    const { counts } = start('source', trickle, { commit: () => never });
    await vi.advanceTimersByTimeAsync(5000);
    expect({ counts, made }).toEqual({ counts: [2], made: 3 });
  });

  it('cuts wide rows by their bytes', async () => {
    const { counts, last } = start('source', () => new Array<string>(5).fill('x'.repeat(400_000)));
    await last;
    expect(counts).toEqual([2, 2, 1]);
  });
});

describe('a map', () => {
  it.each([
    [undefined, [7]],
    [200, [2, 2, 2, 2]],
  ])('with reportEveryMs %s reports its finished rows as %j', async (reportEveryMs, expected) => {
    const input = new Array<number>(10).fill(1);
    const { counts } = start('map', () => sleep(clock, 150), { input, work: { reportEveryMs } });
    await vi.advanceTimersByTimeAsync(1400);
    expect(counts).toEqual(expected);
  });

  it('reports large results a chunk at a time, and starts no row until that is committed', async () => {
    const commits: (() => void)[] = [];
    const draw = vi.fn(() => 'x'.repeat(400_000));
    const { counts } = start('map', draw, {
      input: new Array<number>(100).fill(1),
      work: { lanes: 4 },
      commit: () => new Promise((resolve) => commits.push(resolve)),
    });
    await vi.advanceTimersByTimeAsync(10);
    expect([counts, draw.mock.calls.length]).toEqual([[2], 3]);
    commits[0]?.();
    await vi.advanceTimersByTimeAsync(10);
    expect([counts, draw.mock.calls.length]).toEqual([[2, 2], 5]);
  });
});

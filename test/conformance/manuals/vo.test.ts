import { pipeline, type Captured, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../../support/harness.ts';
import { given, refusing, refusingRow, same, throwing } from '../helpers.ts';

type Rows = Ref<number[]>;
type Account = { owner: string; balance: number };

const accounts: Account[] = [
  { owner: 'Ada', balance: 5 },
  { owner: 'Bo', balance: -3 },
  { owner: 'Cy', balance: -9 },
];

/** Raises on overdrawn accounts inside a capture, and tells `publish` what was caught. */
const audit = (publish: (notices: string[]) => void, exitOnError: boolean) =>
  pipeline('audit', (flow, all: Ref<Account[]>) => {
    const { errors } = flow.capture(
      'guard',
      (f) =>
        f.raise(
          'overdrawn',
          f.step('find', all, (rows) => rows.filter(({ balance }) => balance < 0)),
          { code: 4001, message: '@{owner} is at @{balance}' },
        ),
      { exitOnError },
    );
    const noticeOf = ({ failure }: Captured): string => `${failure.code} ${failure.message}`;
    flow.step('publish', flow.map('notices', errors, noticeOf), publish);
    return flow.step('count', all, (rows) => rows.length);
  });

onBothEngines('VO', (it) => {
  it('a loop puts out a copy of its dataset in each round', async ({ site }) => {
    const p = pipeline(
      'copies',
      (flow, rows: Rows) =>
        flow.loop('loop', rows, (f, state) => ({ next: state, emit: f.step('copy', state, same<number[]>) }), {
          times: 3,
        }).rows,
    );

    expect((await site.run(p, [1, 2])).value).toEqual([1, 2, 1, 2, 1, 2]);
  });

  it.for([
    [0, [5]],
    [9, [5]],
    [2, []],
  ] as const)('a loop with a count of %i that writes only to its exit gives %j', async ([times, rows], { site }) => {
    const p = pipeline(
      'halving',
      (flow, start: Rows) =>
        flow.loop(
          'loop',
          start,
          (f, state) => {
            const next = f.map('halve', state, (n) => n / 2);
            return { next, exit: f.step('small', next, (all) => all.filter((n) => n < 10)) };
          },
          { times },
        ).rows,
    );

    expect((await site.run(p, [40, 400])).value).toEqual(rows);
  });

  it('a raise inside a capture is published, and the flow goes on', async ({ site }) => {
    const publish = vi.fn<(notices: string[]) => void>();

    expect(await site.run(audit(publish, false), accounts)).toMatchObject({ status: 'degraded', value: 3 });
    expect(given(publish)).toEqual([['4001 Bo is at -3']]);
  });

  it('with exit on error, it is published and then the flow ends', async ({ site }) => {
    const publish = vi.fn<(notices: string[]) => void>();

    expect((await site.fail(audit(publish, true), accounts)).failure).toMatchObject({ kind: 'raised', code: '4001' });
    expect(given(publish)).toEqual([['4001 Bo is at -3']]);
  });

  it('after a capture, a node goes on from the next row, from the next dataset, or not at all', async ({ site }) => {
    const p = pipeline('resume', (flow, rows: Rows) => ({
      byRow: flow.capture('row', (f) => f.map('a', rows, refusingRow(1))).value,
      byDataset: flow.capture('dataset', (f) => f.partition('a', rows, refusing(1), { size: 2 })).value,
      never: flow.capture('whole', (f) => f.step('a', rows, throwing())).value,
    }));

    expect((await site.run(p, [1, 2, 3])).value).toEqual({ byRow: [2, 3], byDataset: [3], never: null });
  });
});

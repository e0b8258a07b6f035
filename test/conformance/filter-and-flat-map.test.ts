import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { ascending, fail, fault, gate, given, lost, Outage, refusingRow, same, upTo } from './helpers.ts';

type Rows = Ref<number[]>;

const isEven = (row: number) => row % 2 === 0;
const copies = (row: number) => Array.from({ length: row % 3 }, (_, at) => row * 10 + at);

onBothEngines('filter', (it) => {
  it('keeps the rows that pass, in order, and loses nothing', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.filter('f', rows, isEven));

    expect(await site.run(p, upTo(7))).toMatchObject({ status: 'succeeded', value: [2, 4, 6], losses: [] });
  });

  it.for([
    ['every other row', isEven],
    ['all but a few', (row: number) => row % 997 !== 0],
    ['a few', (row: number) => row % 997 === 0],
    ['none', () => false],
  ] as const)('keeps %s of many', async ([, keep], { site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.filter('f', rows, keep));

    expect((await site.run(p, upTo(5000))).value).toEqual(upTo(5000).filter(keep));
  });

  it('gives the row as it was, whatever the handler does to its copy', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ tags: string[] }[]>) => flow.filter('f', rows, (row) => row.tags.pop()));

    expect((await site.run(p, [{ tags: ['a'] }, { tags: [] }])).value).toEqual([{ tags: ['a'] }]);
  });

  it('takes one column with on, and other inputs with by', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ n: number }[]>) => {
      const least = flow.step('least', rows, (all) => all.length);
      return flow.filter('f', { rows, least }, (all) => all.rows >= all.least, { by: 'rows', on: 'n' });
    });

    expect((await site.run(p, [{ n: 5 }, { n: 2 }, { n: 3 }])).value).toEqual([{ n: 5 }, { n: 3 }]);
  });

  it('leaves out a row whose failure is ignored, and counts it as lost', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.filter('f', rows, refusingRow(2), { onError: 'ignore' }));

    const result = await site.run(p, [1, 2, 3]);

    expect(result.value).toEqual([1, 3]);
    expect(lost(result)).toEqual(['p/f ignored 1']);
  });

  it('keeps the edited row when its letter is replayed with one', async ({ site }) => {
    const keep = (row: number) => isEven(refusingRow(3)(row));
    const p = pipeline('p', (flow, rows: Rows) => flow.filter('f', rows, keep, { onError: 'deadLetter' }));
    const worker = await site.worker([p]);
    await worker.run(p, upTo(5));
    const [letter] = await site.letters();

    expect(await worker.deadLetters.replay(letter?.id as string, { input: 30 })).toMatchObject([{ value: [2, 30, 4] }]);
  });
});

onBothEngines('flatMap', (it) => {
  it('gives none or many rows for each, in order', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.flatMap('f', rows, (row) => (row === 4 ? null : copies(row))));

    expect((await site.run(p, upTo(5))).value).toEqual([10, 20, 21, 50, 51]);
  });

  it('keeps rows that are arrays whole', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.flatMap('f', rows, (row) => [[row, row], []]));

    expect((await site.run(p, [1, 2])).value).toEqual([[1, 1], [], [2, 2], []]);
  });

  it('with as, puts each result in a copy of its row', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ id: number; text: string }[]>) =>
      flow.flatMap('f', rows, (text) => text.split(' '), { on: 'text', as: 'text' }),
    );

    expect((await site.run(p, [{ id: 1, text: 'a b' }])).value).toEqual([
      { id: 1, text: 'a' },
      { id: 1, text: 'b' },
    ]);
  });

  it('refuses to copy a long text for each of its passages, unless they replace it', async ({ site }) => {
    const splitting = (as: string) =>
      pipeline(as, (flow, rows: Ref<{ text: string }[]>) =>
        flow.flatMap('f', rows, (text) => text.match(/.{1000}/g), { on: 'text', as }),
      );
    const rows = [{ text: 'a'.repeat(1_000_000) }];

    const { failure } = await site.fail(splitting('passage'), rows);

    expect(failure).toMatchObject({ kind: 'invalidData', code: 'RESULT_TOO_LARGE' });
    expect(failure.message).toMatch(/1000 results gets a copy of it: 1001 MB in all, and the limit is 500\. Set as to/);
    expect((await site.run(splitting('text'), rows)).value).toHaveLength(1000);
  });

  it('says so if the handler gives no array', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.flatMap('f', rows, () => 'ab' as never));

    expect((await site.fail(p, [1])).failure).toMatchObject({
      code: 'WRONG_TYPE',
      message: "The handler returned 'ab'. Return an array of rows, which may be empty.",
    });
  });

  it('keeps the order when rows end out of order and are retried, and its reader starts early', async ({ site }) => {
    const readerStarted = gate();
    const split = async (row: number, ctx: Context) => {
      await (row === 600 ? readerStarted.opened : sleep(row % 4));
      return row % 50 === 0 && ctx.attempt === 1 ? fail(fault('network')) : copies(row);
    };
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', flow.flatMap('f', rows, split, retry.fixed(1, 1)), (row) => (readerStarted.open(), row)),
    );

    expect((await site.run(p, upTo(600))).value).toEqual(upTo(600).flatMap(copies));
  });

  it('puts healed rows back in their place, and calls the next node for those alone', async ({ site }) => {
    const outage = new Outage();
    const next = vi.fn(same<number>);
    const p = pipeline('p', (flow, rows: Rows) => {
      const split = (row: number) => outage.pass(copies(row), row === 1001 || row === 2500);
      const kept = flow.filter('odd', flow.flatMap('f', rows, split, { onError: 'deadLetter' }), (row) => row !== 20);
      return flow.map('m', kept, next);
    });
    const { id } = await site.run(p, upTo(3000));
    outage.end();
    next.mockClear();

    const [healed] = await (await site.worker([p])).deadLetters.replay({ run: id });

    expect(healed).toMatchObject({ status: 'succeeded', value: upTo(3000).flatMap(copies).toSpliced(1, 1) });
    expect(ascending(given(next))).toEqual([10_010, 10_011, 25_000]);
  });
});

onBothEngines('Null rows', (it) => {
  it('are kept or dropped by a filter, and given by a flat map, like any others', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const nulled = flow.map('m', rows, refusingRow(2, 4), { onError: 'ignore' });
      return {
        present: flow.filter('present', nulled, (row) => row !== null),
        absent: flow.filter('absent', nulled, (row) => row === null),
        twice: flow.flatMap('twice', nulled, (row) => [row, row]),
      };
    });

    expect((await site.run(p, upTo(4))).value).toEqual({
      present: [1, 3],
      absent: [null, null],
      twice: [1, 1, null, null, 3, 3, null, null],
    });
  });
});

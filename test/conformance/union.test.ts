import { param, pipeline, type Ref, type UnionOptions } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { aMoment, hang, lost, same, statesOf, throwing, fault } from './helpers.ts';

type Rows = Ref<number[]>;

/** A union of one step for each item; null stands for a step that fails. */
const unionOf = (branches: (number[] | null)[], options?: UnionOptions) =>
  pipeline('p', (flow, input: Ref<null>) => {
    const steps = branches.map((rows, index) =>
      flow.step(`b${index}`, input, rows ? () => rows : throwing(fault('network', `down ${index}`))),
    );
    return flow.union('all', steps, options);
  });

onBothEngines('Union', (it) => {
  it('U1: a node whose every path ends in a union is degradable', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const bad = flow.step('bad', rows, throwing());
      return {
        first: flow.union('first', [bad, rows]),
        second: flow.union('second', [flow.step('via', bad, same<number[]>), rows]),
      };
    });

    const result = await site.run(p, [1]);

    expect(result.value).toEqual({ first: [1], second: [1] });
    expect(lost(result)).toEqual(['p/bad branch 1']);
    expect(await site.letters()).toHaveLength(1);
  });

  it('U1: a node that is also returned is not degradable', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const bad = flow.step('bad', rows, throwing());
      return { bad, all: flow.union('all', [bad, rows]) };
    });

    expect((await site.fail(p, [1])).failure.path).toBe('p/bad');
  });

  it('U1: a node that another path reads is not degradable', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const bad = flow.step('bad', rows, throwing());
      flow.step('count', bad, (all) => all.length);
      return flow.union('all', [bad, rows]);
    });

    expect((await site.fail(p, [1])).failure.path).toBe('p/bad');
  });

  it('U1: a node that also feeds a strict union is not degradable', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const bad = flow.step('bad', rows, throwing());
      return {
        loose: flow.union('loose', [bad, rows]),
        strict: flow.union('strict', [bad, rows], { ignoreFailures: false }),
      };
    });

    expect((await site.fail(p, [1])).failure.path).toBe('p/bad');
  });

  it('U2: the nodes between a failure and the union are cancelled, not run on an empty table', async ({ site }) => {
    const unseen = vi.fn(({ rows, seen }: { rows: number[]; seen: number[] }) =>
      rows.filter((row) => !seen.includes(row)),
    );
    const p = pipeline('p', (flow, rows: Rows) => {
      const filtered = flow.step('unseen', { rows, seen: flow.step('seen', rows, throwing()) }, unseen);
      return flow.union('all', [filtered, flow.step('popular', rows, () => [9])]);
    });
    const runtime = await site.worker([p]);

    const result = await runtime.run(p, [1, 2]);

    expect(result.value).toEqual([9]);
    expect(lost(result)).toEqual(['p/seen branch 1']);
    expect(await statesOf(runtime, result.id)).toMatchObject({ 'p/seen': 'failed', 'p/unseen': 'cancelled' });
    expect(unseen).not.toHaveBeenCalled();
  });

  it('U2: a branch that times out counts as empty', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.union('all', [flow.step('slow', rows, hang, { timeoutMs: 20 }), rows]),
    );

    expect(await site.run(p, [1])).toMatchObject({
      value: [1],
      losses: [{ kind: 'branch', failure: { kind: 'timeout' } }],
    });
  });

  it('U3: a union whose branches all fail has every cause, and a letter for each branch only', async ({ site }) => {
    const { failure } = await site.fail(unionOf([null, null]), null);

    expect(failure.path).toBe('p/all');
    expect(failure.causes?.map(({ message }) => message).sort()).toEqual(['down 0', 'down 1']);
    expect((await site.letters()).map(({ path }) => path)).toEqual(['p/b0', 'p/b1']);
  });

  it('U3: fewer survivors than minSuccess fail the union', async ({ site }) => {
    expect((await site.fail(unionOf([[1], null, null], { minSuccess: 2 }), null)).failure.causes).toHaveLength(2);
  });

  it('U3: a branch with no rows counts as a survivor', async ({ site }) => {
    expect((await site.run(unionOf([[1], [], null], { minSuccess: 2 }), null)).value).toEqual([1]);
  });

  it('U3: minSuccess: 0 gives an empty result when all fail', async ({ site }) => {
    expect(await site.run(unionOf([null, null], { minSuccess: 0 }), null)).toMatchObject({
      status: 'degraded',
      value: [],
    });
  });

  it('U4: rows interleave round-robin', async ({ site }) => {
    expect((await site.run(unionOf([[1, 2, 3], null, [10], [20, 21]]), null)).value).toEqual([1, 10, 20, 2, 21, 3]);
  });

  it("U4: order: 'concat' appends in the order of the branches, whichever ends first", async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.union('all', [flow.step('slow', rows, () => aMoment().then(() => [8, 9])), rows], { order: 'concat' }),
    );

    expect((await site.run(p, [1, 2])).value).toEqual([8, 9, 1, 2]);
  });

  it('U4: long branches interleave across the chunks that they are stored in', async ({ site }) => {
    const evens = Array.from({ length: 30_000 }, (_, index) => index * 2);

    const { value } = await site.run(unionOf([evens, evens.map((even) => even + 1)]), null);

    expect(value).toHaveLength(60_000);
    expect(value.findIndex((row, index) => row !== index)).toBe(-1);
  });

  it('U4: a merge function gets each branch in its place, a failed one as empty', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.union('all', [flow.step('bad', rows, throwing()), rows], { merge: ([bad, good]) => ({ bad, good }) }),
    );

    const result = await site.run(p, [1, 2]);

    expect(result.value).toEqual({ bad: [], good: [1, 2] });
    expect(lost(result)).toEqual(['p/bad branch 1']);
  });

  it('U4: a merge that is picked by name at run time does not make its inputs degradable', async ({ site }) => {
    const merge = pipeline('merge', (flow, both: Ref<{ a: number[]; b: number[] }>) =>
      flow.step('join', both, ({ a, b }) => [...a, ...b]),
    );
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.call('all', param('merger', 'merge'), { a: flow.step('bad', rows, throwing()), b: rows }),
    );
    const runtime = await site.worker([p, merge]);

    await expect(runtime.run(p, [1])).rejects.toMatchObject({ failure: { path: 'p/bad' } });
  });
});

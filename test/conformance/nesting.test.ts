import { pipeline, type Flow, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { anHour, fail, fault, hanging, lost, refusing, refusingRow, same, statesOf, throwing } from './helpers.ts';

type Rows = Ref<number[]>;
type Body = (flow: Flow, rows: Rows) => Rows;

interface Layer {
  readonly around: (name: string, body: Body) => Body;
  /** What it adds to the paths of the nodes inside. */
  readonly adds: (name: string) => string;
}

interface Absorber extends Layer {
  /** Its value once it has absorbed a failure. A skipped value is null. */
  readonly gives: number[] | null;
  readonly loss: (ownPath: string, failedPath: string) => string;
  readonly leavesLetter: boolean;
}

const absorbers: Record<string, Absorber> = {
  union: {
    around: (name, body) => (flow, rows) =>
      flow.union(name, [body(flow, rows), flow.step(`${name} spare`, rows, () => [7])]),
    adds: () => '',
    gives: [7],
    loss: (_, failedPath) => `${failedPath} branch 1`,
    leavesLetter: true,
  },
  timein: {
    around: (name, body) => (flow, rows) =>
      flow.timein(name, anHour, { primary: (f) => body(f, rows), fallback: (f) => f.step('spare', rows, () => [8]) }),
    adds: (name) => `/${name}`,
    gives: [8],
    loss: (ownPath) => `${ownPath} fallback 1`,
    leavesLetter: false,
  },
  partition: {
    around: (name, body) => (flow, rows) =>
      flow.partition(name, rows, pipeline(`${name} work`, body), { size: 0, ignoreFailures: true, minSuccess: 0 }),
    adds: (name) => `/${name}/0`,
    gives: [],
    loss: (ownPath) => `${ownPath}/0 partition 1`,
    leavesLetter: true,
  },
  capture: {
    around: (name, body) => (flow, rows) => flow.capture(name, (f) => body(f, rows)).value,
    adds: (name) => `/${name}`,
    gives: null,
    loss: (_, failedPath) => `${failedPath} captured 1`,
    leavesLetter: false,
  },
};

const passers: Record<string, Layer> = {
  when: {
    around: (name, body) => (flow, rows) =>
      flow.when(
        name,
        flow.step(`${name} test`, rows, () => true),
        { ifTrue: (f) => body(f, rows), ifFalse: () => rows },
      ),
    adds: (name) => `/${name}`,
  },
  call: {
    around: (name, body) => (flow, rows) => flow.call(name, pipeline(`${name} work`, body), rows),
    adds: (name) => `/${name}`,
  },
  loop: {
    around: (name, body) => (flow, rows) =>
      flow.loop(name, rows, (f, state) => ({ next: body(f, state) }), { times: 2 }).state,
    adds: (name) => `/${name}/1`,
  },
  'strict union': {
    around: (name, body) => (flow, rows) => flow.union(name, [body(flow, rows), rows], { ignoreFailures: false }),
    adds: () => '',
  },
  'strict partition': {
    around: (name, body) => (flow, rows) => flow.partition(name, rows, pipeline(`${name} work`, body), { size: 0 }),
    adds: (name) => `/${name}/0`,
  },
};

const bad: Body = (flow, rows) => flow.step('bad', rows, throwing());

onBothEngines('Nesting', (it) => {
  for (const [outerName, outer] of Object.entries(absorbers)) {
    const base = `p${outer.adds('outer')}`;

    for (const [innerName, inner] of Object.entries(absorbers)) {
      it(`F4: a ${innerName} takes a failure before the ${outerName} around it`, async ({ site }) => {
        const p = pipeline('p', outer.around('outer', inner.around('inner', bad)));
        const failedPath = `${base}${inner.adds('inner')}/bad`;

        const result = await site.run(p, [1]);

        expect(lost(result)).toEqual([inner.loss(`${base}/inner`, failedPath)]);
        expect(await site.letters()).toHaveLength(inner.leavesLetter ? 1 : 0);
        if (outerName === 'union') expect(result.value).toEqual([...(inner.gives ?? []), 7]);
        else if (outerName === 'partition') expect(result.value).toEqual(inner.gives ?? []);
        else expect(result.value).toEqual(inner.gives);
      });
    }

    it(`F4: a node's policy takes a failure before a ${outerName}`, async ({ site }) => {
      const ignoring: Body = (flow, rows) =>
        flow.step('mend', flow.step('bad', rows, throwing(), { onError: 'ignore' }), (value) => value ?? [0]);

      const result = await site.run(pipeline('p', outer.around('outer', ignoring)), [1]);

      expect(lost(result)).toEqual([`${base}/bad ignored 1`]);
      expect(result.value).toEqual(outerName === 'union' ? [0, 7] : [0]);
    });

    it(`F4: a join's switch takes a failure before a ${outerName}`, async ({ site }) => {
      const joining: Body = (flow, rows) => {
        const keyed = flow.map('keyed', rows, (id) => ({ id }));
        const joined = flow.join('join', keyed, refusingRow(1), { on: 'id', type: 'inner', as: 'match' });
        return flow.map('ids', joined, ({ id }) => id);
      };

      const result = await site.run(pipeline('p', outer.around('outer', joining)), [1, 2]);

      expect(lost(result)).toEqual([`${base}/join key 1`]);
      expect(result.value).toEqual(outerName === 'union' ? [2, 7] : [2]);
    });

    for (const [passerName, passer] of Object.entries(passers)) {
      it(`F4: a failure passes through a ${passerName} to the ${outerName} around it`, async ({ site }) => {
        const p = pipeline('p', outer.around('outer', passer.around('inner', bad)));

        const result = await site.run(p, [1]);

        // Under a capture, a partition node goes on without the partition.
        const resumes = outerName === 'capture' && passerName === 'strict partition';
        expect(result.value).toEqual(resumes ? [] : outer.gives);
        expect(result.losses).toMatchObject([{ failure: { path: `${base}${passer.adds('inner')}/bad` } }]);
        expect(await site.letters()).toHaveLength(outer.leavesLetter ? 1 : 0);
      });
    }

    it(`F4: a failed assert passes a ${outerName}`, async ({ site }) => {
      const p = pipeline(
        'p',
        outer.around('outer', (flow, rows) => flow.assert('check', rows, () => false)),
      );

      expect((await site.fail(p, [1])).failure).toMatchObject({ kind: 'assertion', path: `${base}/check` });
    });

    if (outerName === 'capture') continue;

    it(`F4: a raise passes a ${outerName} and reaches the capture around that`, async ({ site }) => {
      const raising = outer.around('outer', (flow, rows) =>
        flow.raise('stop', rows, { code: 'STOP', message: 'Stop.' }),
      );
      const p = pipeline('p', (flow, rows: Rows) => flow.capture('guard', (f) => raising(f, rows)).errors);

      const result = await site.run(p, [1]);

      expect(result.value).toMatchObject([{ failure: { kind: 'raised', code: 'STOP' } }]);
      expect(result.losses).toMatchObject([{ kind: 'captured' }]);
    });
  }

  it("F4: a partition node's policy comes before its switch", async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.partition('parts', rows, refusing(1), { size: 1, ignoreFailures: true, ignoreOn: ['invalidData'] }),
    );

    const result = await site.run(p, [1, 2]);

    expect(result).toMatchObject({ value: [2], losses: [{ kind: 'ignored', count: 1 }] });
    expect(await site.letters()).toEqual([]);
  });

  it('F4: a union with too few survivors hands its failure to the next union', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const inner = flow.union('inner', [flow.step('a', rows, throwing()), flow.step('b', rows, throwing())]);
      return flow.union('outer', [inner, rows]);
    });

    expect(await site.run(p, [1])).toMatchObject({ status: 'degraded', value: [1] });
    expect((await site.letters()).map(({ path }) => path)).toEqual(['p/a', 'p/b']);
  });

  it('F4: a partition node with too few survivors hands its failure to a timein', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', 0, {
        primary: (f) => f.partition('parts', rows, refusing(1, 2), { size: 1, ignoreFailures: true }),
        fallback: () => rows,
      }),
    );

    const result = await site.run(p, [1, 2]);

    expect(result.value).toEqual([1, 2]);
    expect(lost(result)).toEqual(['p/box fallback 1']);
    expect(await site.letters()).toEqual([]);
  });

  it('F4: the failure of a fallback goes to the timein around it', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('outer', 0, {
        primary: (f) =>
          f.timein('inner', 0, { primary: (g) => bad(g, rows), fallback: (g) => g.step('worse', rows, throwing()) }),
        fallback: () => rows,
      }),
    );

    expect(await site.run(p, [1])).toMatchObject({
      value: [1],
      losses: [{ path: 'p/outer', failure: { path: 'p/outer/inner/worse', primary: { path: 'p/outer/inner/bad' } } }],
    });
  });

  it('F4: a node outside a timein is not covered by it, though the primary reads it', async ({ site }) => {
    const fallback = vi.fn(same<number[]>);
    const p = pipeline('p', (flow, rows: Rows) => {
      const outside = bad(flow, rows);
      return flow.timein('box', 0, {
        primary: (f) => f.step('a', outside, same),
        fallback: (f) => f.step('b', rows, fallback),
      });
    });

    expect((await site.fail(p, [1])).failure.path).toBe('p/bad');
    expect(fallback).not.toHaveBeenCalled();
  });

  it('F4: work that is stopped on the way is abandoned, with no loss, letter or callback of its own', async ({
    site,
  }) => {
    const bystander = hanging();
    const onFailure = vi.fn();
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', 0, {
        primary: (f) => {
          f.step('bystander', rows, bystander.handler, { onFailure });
          return f.step('bad', rows, () => bystander.started.then(throwing()));
        },
        fallback: () => rows,
      }),
    );
    const runtime = await site.worker([p]);

    const result = await runtime.run(p, [1]);

    await bystander.aborted;
    expect(await statesOf(runtime, result.id)).toMatchObject({ 'p/box/bystander': 'abandoned' });
    expect(lost(result)).toEqual(['p/box fallback 1']);
    expect(await site.letters()).toEqual([]);
    expect(onFailure).not.toHaveBeenCalled();
  });

  it('F4: with nothing to absorb it, a failure passes every container unchanged', async ({ site }) => {
    const gone: Body = (flow, rows) => flow.step('bad', rows, () => fail(fault('notFound', 'gone')));
    const nested = Object.entries(passers).reduce((body, [name, layer]) => layer.around(name, body), gone);
    const runtime = await site.worker([pipeline('p', nested)]);

    const { failure } = await runError(runtime.run('p', [1]));

    expect(failure).toMatchObject({
      kind: 'notFound',
      message: 'gone',
      path: 'p/strict partition/0/loop/1/call/when/bad',
    });
    expect(await site.letters()).toHaveLength(1);
  });
});

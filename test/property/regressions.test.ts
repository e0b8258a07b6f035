import { param, pipeline, type Flow, type Ref, type RunOutcome } from 'spillway';
import { expect, vi } from 'vitest';
import { aMoment, anHour, gate, given, hang, Outage, same, throwing } from '../conformance/helpers.ts';
import { onBothEngines, runError } from '../support/harness.ts';

type Rows = Ref<number[]>;

const held = { onError: 'deadLetter' } as const;

function planOf([outcome]: RunOutcome[]): string[] {
  return (outcome?.plan ?? []).map(({ action, path }) => `${action} ${path}`);
}

onBothEngines('Cases that random graphs found', (it) => {
  it('D5: a dry run names a partition node that a fatal failure had stopped halfway', async ({ site }) => {
    const started = gate();
    const p = pipeline('p', (flow, rows: Rows) => {
      flow.assert('check', rows, () => started.opened.then(() => false));
      return flow.partition('parts', rows, (part, ctx) => (started.open(), hang(part, ctx)), { size: 1 });
    });
    const runtime = await site.worker([p]);
    const { runId } = await runError(runtime.run(p, [1, 2]));

    expect(planOf(await runtime.deadLetters.replay({ run: runId }, { dryRun: true }))).toEqual([
      'replay p/check',
      'run p/parts',
    ]);
  });

  it('D5: a dry run names the side and the rounds that healed rows may bring into play', async ({ site }) => {
    const p = pipeline('p', (flow, input: Rows) => {
      const rows = flow.map('fetch', input, throwing(), held);
      const isEmpty = flow.reduce('empty', rows, () => false, true);
      flow.when('choice', isEmpty, { ifTrue: () => input, ifFalse: (f) => f.step('other', input, same) });
      return flow.loop('loop', input, (f, state) => {
        const next = f.step('round', state, same);
        return { next, until: isEmpty };
      });
    });
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1]);

    const plan = planOf(await runtime.deadLetters.replay({ run: id }, { dryRun: true }));

    expect(plan).toContain('run p/choice/other');
    expect(plan).toContain('run p/loop/*/round');
  });

  it('D5: a step is not repeated unasked for a change that a failed revision kept from it', async ({ site }) => {
    const [outage, publish] = [new Outage(), vi.fn(same<number[]>)];
    const p = pipeline('p', (flow, input: Rows) => {
      const rows = flow.map('fetch', input, (n) => outage.pass(n, n === 2), held);
      const checked = flow.assert('check', rows, (_, { revision }) => revision !== 2);
      return flow.step('publish', rows, publish, { after: checked });
    });
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1, 2]);
    outage.end();
    await runtime.deadLetters.replay({ run: id }, { rerunSteps: true });

    await expect(runtime.deadLetters.replay({ run: id })).rejects.toThrow('p/publish');
    expect(given(publish)).toEqual([[1]]);
  });

  it('D5: a replay is not refused for a step that reads the losses of other work', async ({ site }) => {
    const outage = new Outage();
    const p = pipeline('p', (flow, input: Rows) => {
      flow.step('report', flow.losses(flow.map('other', input, throwing(), held)), same);
      return flow.map('fetch', input, (n) => outage.pass(n), held);
    });
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1]);
    outage.end();

    expect(await runtime.deadLetters.replay({ run: id, path: 'fetch' })).toMatchObject([{ value: [1] }]);
  });

  it('F8: losses(ref) does not depend on how soon an input that only a fallback reads is ready', async ({ site }) => {
    const p = pipeline('p', (flow, input: Rows) => {
      const spare = flow.step('spare', input, () => aMoment().then(throwing()), { onError: 'ignore' });
      return flow.losses(flow.timein('box', 0, { primary: () => input, fallback: () => spare }));
    });

    expect((await site.run(p, [1])).value).toMatchObject([{ path: 'p/spare', kind: 'ignored' }]);
  });

  it('D5: a step in a partition is not repeated unasked when a healed key changes one of its rows', async ({
    site,
  }) => {
    const [outage, publish] = [new Outage(), vi.fn(same<{ id: number }[]>)];
    const sink = pipeline('sink', (flow, rows: Ref<{ id: number }[]>) => flow.step('publish', rows, publish));
    const p = pipeline('p', (flow, input: Ref<{ id: number }[]>) => {
      const named = flow.join('names', input, (id) => outage.pass('found', id === 2), {
        on: 'id',
        as: 'name',
        type: 'left',
      });
      return flow.partition('parts', named, sink, { size: 2 });
    });
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [{ id: 1 }, { id: 2 }]);
    outage.end();

    await expect(runtime.deadLetters.replay({ run: id })).rejects.toThrow('p/parts/*/publish');
    expect(publish).toHaveBeenCalledTimes(1);
  });

  for (const kind of ['timein', 'when']) {
    it(`D5: a ${kind} that missed its deadline is not run again by the replay of another letter`, async ({ site }) => {
      const [outage, publish] = [new Outage(), vi.fn(same<number[]>)];
      const p = pipeline('p', (flow, input: Rows) => {
        const [rows, holds] = [flow.step('rows', input, same), flow.step('holds', input, () => true)];
        const late = flow.step('late', rows, same);
        const slow = (f: Flow) => f.step('slow', late, (all, ctx) => (ctx.revision === 1 ? hang(all, ctx) : all));
        const deadlineMs = param('deadlineMs', 100);
        const box =
          kind === 'timein'
            ? flow.timein('box', 0, { primary: slow, fallback: () => input, deadlineMs })
            : flow.when('box', holds, { ifTrue: slow, ifFalse: () => input, deadlineMs });
        flow.step('publish', flow.union('all', [input, box]), publish);
        return flow.map('fetch', input, (n) => outage.pass(n), held);
      });
      const runtime = await site.worker([p]);
      const { id } = await runtime.run(p, [1]);
      const params = { deadlineMs: anHour };
      outage.end();

      await runtime.deadLetters.replay({ run: id, path: 'fetch' }, { params });

      expect(given(publish)).toEqual([[1]]);
      expect(await site.letters()).toMatchObject([{ path: 'p/box' }]);
      await runtime.deadLetters.replay({ run: id }, { rerunSteps: true });
      expect(given(publish)).toEqual([[1], [1, 1]]);
    });
  }

  it('D4: healed rows that only add to a partition node are not refused for the steps in it', async ({ site }) => {
    const [outage, publish] = [new Outage(), vi.fn(same<number[]>)];
    const sink = pipeline('sink', (flow, rows: Rows) => flow.step('publish', rows, publish));
    const p = pipeline('p', (flow, input: Rows) => {
      const rows = flow.map('fetch', input, (n) => outage.pass(n, n === 2), held);
      return flow.partition('parts', flow.map('next', rows, same), sink, { size: 2 });
    });
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, [1, 2, 3]);
    outage.end();

    await runtime.deadLetters.replay({ run: id });

    expect(given(publish)).toEqual([[1, 3], [2]]);
  });
});

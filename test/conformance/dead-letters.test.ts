import { pipeline, PipelineError, retry, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { anHour, eventually, fail, fault, gate, hang, refusing, refusingRow, same, throwing, upTo } from './helpers.ts';

type Rows = Ref<number[]>;

onBothEngines('Dead letters', (it) => {
  it("tells letters that have no code from those that have one, by the code '-'", async ({ site }) => {
    const check = (code: string | null): never => {
      throw new PipelineError('Bad.', { kind: 'invalidData', code: code ?? undefined });
    };
    await site.run(
      pipeline('p', (flow, rows: Ref<(string | null)[]>) => flow.map('m', rows, check, { onError: 'deadLetter' })),
      ['E1', null],
    );

    expect(await (await site.client()).deadLetters.discard({ code: '-' })).toBe(1);

    expect((await site.letters()).map(({ input }) => input)).toEqual(['E1']);
  });

  it("D1: the node that failed a run leaves a letter with its path, input and each attempt's failure", async ({
    site,
  }) => {
    const p = pipeline('p', (flow, user: Ref<string>) =>
      flow.step(
        'next',
        flow.step('a', { user }, (_, ctx) => fail(fault('network', `try ${ctx.attempt}`)), retry.fixed(2, 1)),
        same,
      ),
    );

    const { runId } = await site.fail(p, 'ada');

    expect(await site.letters()).toMatchObject([
      {
        runId,
        pipeline: 'p',
        path: 'p/a',
        state: 'open',
        input: { user: 'ada' },
        failure: { message: 'try 3' },
        failures: [
          { message: 'try 1', attempt: 1 },
          { message: 'try 2', attempt: 2 },
          { message: 'try 3', attempt: 3 },
        ],
      },
    ]);
  });

  it('D1: a dropped partition, a failed branch, a failed key and a held row leave one each, which their losses name', async ({
    site,
  }) => {
    const p = pipeline('p', (flow, rows: Rows) => ({
      branch: flow.union('all', [flow.step('branch', rows, throwing()), rows]),
      key: flow.join(
        'key',
        flow.map('keyed', rows, (id) => ({ id })),
        refusingRow(2),
        { on: 'id', as: 'match', type: 'left' },
      ),
      parts: flow.partition('parts', rows, refusing(3), { size: 2, ignoreFailures: true }),
      row: flow.map('row', rows, refusingRow(4), { onError: 'deadLetter' }),
    }));

    const { losses, value } = await site.run(p, upTo(4));

    const letters = await site.letters();
    expect(letters.map(({ path }) => path.split('/')[1])).toEqual(['branch', 'key', 'parts', 'row']);
    expect(letters.map(({ input }) => input)).toEqual([[1, 2, 3, 4], 2, [3, 4], 4]);
    expect(losses.toSorted((a, b) => a.path.localeCompare(b.path)).map(({ deadLetterIds }) => deadLetterIds)).toEqual(
      letters.map(({ id }) => [id]),
    );
    expect(value.row).toEqual([1, 2, 3]);
  });

  it("D1: a row's letter has the whole row and each attempt's failure", async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ id: number; note: string }[]>) =>
      flow.map('m', rows, refusingRow(2), { on: 'id', as: 'copy', ...retry.fixed(1, 1), onError: 'deadLetter' }),
    );

    await site.run(p, [
      { id: 1, note: 'a' },
      { id: 2, note: 'b' },
    ]);

    expect(await site.letters()).toMatchObject([
      { input: { id: 2, note: 'b' }, failures: [{ attempt: 1 }, { attempt: 2 }] },
    ]);
  });

  it('D1: three bad rows in 100,000 leave three letters, and no row goes missing', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', rows, refusingRow(1, 54_321, 100_000), { onError: 'deadLetter' }),
    );

    const { value, losses } = await site.run(p, upTo(100_000));

    expect([value.length, losses[0]?.count]).toEqual([99_997, 3]);
    expect((await site.letters()).map(({ input }) => input)).toEqual([1, 54_321, 100_000]);
  });

  it('D1: ignored, logged and captured errors, and a fallback that worked, leave none', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => ({
      ignored: flow.map('ignored', rows, throwing(), { onError: 'ignore' }),
      logged: flow.step('logged', rows, throwing(), { onError: 'log' }),
      captured: flow.capture('guard', (f) => f.step('a', rows, throwing())).errors,
      replaced: flow.timein('box', 0, { primary: (f) => f.step('a', rows, throwing()), fallback: () => rows }),
    }));

    const { losses } = await site.run(p, [1]);

    expect(losses.map(({ deadLetterIds }) => deadLetterIds)).toEqual([[], [], [], []]);
    expect(await site.letters()).toEqual([]);
  });

  it('D1: abandoning a primary closes the letters inside it', async ({ site }) => {
    const giveUp = gate();
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.timein('box', anHour, {
        primary: (f) =>
          f.step('bad', f.map('m', rows, refusingRow(1), { onError: 'deadLetter' }), () =>
            giveUp.opened.then(throwing()),
          ),
        fallback: () => rows,
      }),
    );
    const runtime = await site.worker([p]);
    const id = await runtime.submit(p, [1, 2]);
    await eventually(async () => expect((await runtime.inspect(id)).openLetters).toBe(1));
    const [letter] = await eventually(async () => {
      const letters = await site.letters();
      expect(letters).toHaveLength(1);
      return letters;
    });

    giveUp.open();

    await runtime.result(id);
    expect(await site.letters()).toEqual([]);
    expect((await runtime.deadLetters.get(letter?.id ?? '')).state).toBe('abandoned');
  });

  it('D1: abandoning a branch closes the letters inside it', async ({ site }) => {
    const inner = pipeline('inner', (flow, rows: Rows) =>
      flow.step('stuck', flow.map('m', rows, refusingRow(1), { onError: 'deadLetter' }), hang),
    );
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.union('all', [flow.call('branch', inner, rows, { deadlineMs: 400 }), rows]),
    );

    await site.run(p, [1, 2]);

    expect((await site.letters()).map(({ path }) => path)).toEqual(['p/branch']);
  });

  it('D2: a letter can be read as soon as its loss is reported', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, refusingRow(1), { onError: 'deadLetter' }));
    const client = await site.client();

    const { losses } = await site.run(p, [1]);

    expect(await client.deadLetters.get(losses[0]?.deadLetterIds[0] ?? '')).toMatchObject({ state: 'open', input: 1 });
  });

  it('D2: a letter, and all that its replay needs, outlives every runtime', async ({ site }) => {
    const build = (check: (row: number) => number) =>
      pipeline('p', (flow, rows: Rows) =>
        flow.map(
          'm',
          flow.map('scale', rows, (n, ctx) => n * ctx.get('factor', 1)),
          check,
          { onError: 'deadLetter' },
        ),
      );
    const old = await site.worker([build(refusingRow(20))]);
    await old.run('p', [1, 2, 3], { params: { factor: 10 } });
    await old.close();

    const heir = await site.worker([build(same)]);

    expect(await heir.deadLetters.replay({ pipeline: 'p' })).toMatchObject([
      { status: 'succeeded', value: [10, 20, 30] },
    ]);
  });

  it('D2: a discarded letter leaves the list, and is not replayed', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, refusingRow(1, 2), { onError: 'deadLetter' }));
    const { id, losses } = await site.run(p, [1, 2, 3]);
    const [first = '', second] = losses[0]?.deadLetterIds ?? [];
    const client = await site.client();

    expect(await client.deadLetters.discard([first])).toBe(1);
    expect(await client.deadLetters.discard([first])).toBe(0);

    expect(await site.letters()).toMatchObject([{ id: second }]);
    await client.deadLetters.replay({ run: id });
    expect(await client.deadLetters.get(first)).toMatchObject({ state: 'discarded', failures: [{ attempt: 1 }] });
  });

  it('D2: a letter can be discarded with no worker running', async ({ site }) => {
    const worker = await site.worker([pipeline('p', (flow, rows: Rows) => flow.step('a', rows, throwing()))]);
    const { runId } = await runError(worker.run('p', [1]));
    await worker.close();
    const client = await site.client();

    expect(await client.deadLetters.discard({ run: runId })).toBe(1);
    expect(await site.letters()).toEqual([]);
  });
});

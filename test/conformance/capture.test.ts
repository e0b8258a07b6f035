import { pipeline, retry, type Captured, type Flow, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { aMoment, lost, refusing, refusingRow, same, statesOf, throwing } from './helpers.ts';

type Rows = Ref<number[]>;

const capturing = <T>(body: (flow: Flow, rows: Rows) => Ref<T>) =>
  pipeline('p', (flow, rows: Rows) => flow.capture('guard', (f) => body(f, rows)));

onBothEngines('Capture', (it) => {
  it('V4: with no failure, value is the result and errors is empty', async ({ site }) => {
    expect(
      await site.run(
        capturing((f, rows) => f.map('m', rows, same)),
        [1],
      ),
    ).toMatchObject({ status: 'succeeded', value: { value: [1], errors: [] } });
  });

  it('V4: a map skips a failed row, which becomes a row of errors and no letter', async ({ site }) => {
    const result = await site.run(
      capturing((f, rows) => f.map('m', rows, refusingRow(2, 4), retry.fixed(1, 1))),
      [1, 2, 3, 4],
    );

    expect(result.value).toMatchObject({
      value: [1, 3],
      errors: [
        { failure: { message: 'bad 2', attempt: 2 }, input: 2, round: null },
        { failure: { message: 'bad 4', attempt: 2 }, input: 4, round: null },
      ],
    });
    expect(lost(result)).toEqual(['p/guard/m captured 2']);
    expect(await site.letters()).toEqual([]);
  });

  it('V4: a partition node skips a failed partition', async ({ site }) => {
    const { value } = await site.run(
      capturing((f, rows) => f.partition('parts', rows, refusing(3), { size: 2 })),
      [1, 2, 3, 4, 5],
    );

    expect(value).toMatchObject({
      value: [1, 2, 5],
      errors: [{ failure: { path: 'p/guard/parts/1' }, input: [3, 4] }],
    });
  });

  it('V4: a map in a called pipeline skips its row too', async ({ site }) => {
    const inner = pipeline('inner', (flow, rows: Rows) => flow.map('m', rows, refusingRow(2)));

    expect(
      (
        await site.run(
          capturing((f, rows) => f.call('sub', inner, rows)),
          [1, 2],
        )
      ).value,
    ).toMatchObject({ value: [1], errors: [{ input: 2 }] });
  });

  it('V4: a failure in a loop says in which round', async ({ site }) => {
    const p = capturing(
      (f, rows) =>
        f.loop('loop', rows, (g, state) => ({ next: g.map('add', state, (n) => refusingRow(11)(n) + 1) }), { times: 3 })
          .state,
    );

    expect((await site.run(p, [1, 10])).value).toMatchObject({ value: [4], errors: [{ input: 11, round: 2 }] });
  });

  it('V4: a capture inside a loop knows the round', async ({ site }) => {
    const p = pipeline(
      'p',
      (flow, rows: Rows) =>
        flow.loop(
          'loop',
          rows,
          (f, state) => ({ next: state, emit: f.capture('guard', (g) => g.step('bad', state, throwing())).errors }),
          { times: 2 },
        ).rows,
    );

    expect((await site.run(p, [1])).value.map(({ round }) => round)).toEqual([1, 2]);
  });

  it("V4: a timein in between takes a row's failure first", async ({ site }) => {
    const p = capturing((f, rows) =>
      f.timein('box', 0, {
        primary: (g) => g.map('m', rows, refusingRow(2)),
        fallback: (g) => g.step('spare', rows, () => [0]),
      }),
    );

    expect((await site.run(p, [1, 2])).value).toEqual({ value: [0], errors: [] });
  });

  it("V4: a union in between takes a partition's failure first", async ({ site }) => {
    const p = capturing((f, rows) =>
      f.union('all', [f.partition('parts', rows, refusing(2), { size: 1 }), f.step('spare', rows, () => [0])]),
    );

    expect((await site.run(p, [1, 2])).value).toEqual({ value: [0], errors: [] });
  });

  it('V4: a map in a fallback skips its row, since no timein is left to take it', async ({ site }) => {
    const p = capturing((f, rows) =>
      f.timein('box', 0, {
        primary: (g) => g.step('bad', rows, throwing()),
        fallback: (g) => g.map('m', rows, refusingRow(2)),
      }),
    );

    expect((await site.run(p, [1, 2])).value).toMatchObject({ value: [1], errors: [{ input: 2 }] });
  });

  it('V4: after a step fails, its readers are skipped, a union counts it as empty, and a skipped result is null', async ({
    site,
  }) => {
    const reader = vi.fn(same<number[]>);
    const p = pipeline('p', (flow, rows: Rows) => {
      const { value, errors } = flow.capture('guard', (f) => f.step('bad', rows, throwing()));
      const read = flow.step('second', flow.step('first', value, reader), reader);
      return { value, read, merged: flow.union('all', [read, rows]), errors };
    });
    const runtime = await site.worker([p]);

    const result = await runtime.run(p, [1]);

    expect(result.value).toMatchObject({
      value: null,
      read: null,
      merged: [1],
      errors: [{ failure: { message: 'down' }, input: [1] }],
    });
    expect(lost(result)).toEqual(['p/guard/bad captured 1']);
    expect(await statesOf(runtime, result.id)).toMatchObject({ 'p/first': 'skipped', 'p/second': 'skipped' });
    expect(reader).not.toHaveBeenCalled();
  });

  it('V4: the rows that a map had skipped stay in errors when a later step fails', async ({ site }) => {
    const { value } = await site.run(
      capturing((f, rows) => f.step('bad', f.map('m', rows, refusingRow(2)), throwing())),
      [1, 2],
    );

    expect(value).toMatchObject({ value: null, errors: [{ input: 2 }, { input: [1] }] });
  });

  it('V5: with exitOnError, the readers of errors finish and then the run fails', async ({ site }) => {
    const reported: string[] = [];
    const report = async (errors: Captured[]): Promise<void> => {
      await aMoment();
      reported.push(...errors.map(({ failure }) => failure.message));
    };
    const reader = vi.fn(same);
    const p = pipeline('p', (flow, rows: Rows) => {
      const { value, errors } = flow.capture('guard', (f) => f.map('m', rows, refusingRow(2)), { exitOnError: true });
      flow.step('report', errors, report);
      return flow.step('next', value, reader);
    });

    const { failure } = await site.fail(p, [1, 2], { durable: false });

    expect(failure.message).toBe('bad 2');
    expect(reported).toEqual(['bad 2']);
    expect(reader).not.toHaveBeenCalled();
  });

  it('V5: with exitOnError and no failure, the run succeeds', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.capture('guard', (f) => f.map('m', rows, same), { exitOnError: true }),
    );

    expect(await site.run(p, [1])).toMatchObject({ status: 'succeeded', value: { value: [1], errors: [] } });
  });

  it('V5: with exitOnError, the failure passes a union, a partition switch, a timein and a capture', async ({
    site,
  }) => {
    const report = vi.fn(same);
    const inner = pipeline('inner', (flow, rows: Rows) => {
      const { value, errors } = flow.capture('strict', (f) => f.step('bad', rows, throwing()), { exitOnError: true });
      flow.step('report', errors, report);
      return flow.union('all', [value, rows]);
    });
    const p = capturing((f, rows) =>
      f.timein('box', 0, {
        primary: (g) => g.partition('parts', rows, inner, { size: 1, ignoreFailures: true, minSuccess: 0 }),
        fallback: () => rows,
      }),
    );
    const runtime = await site.worker([p]);

    const { failure } = await runError(runtime.run(p, [1]));

    expect(failure).toMatchObject({ message: 'down', path: 'p/guard/box/parts/0/strict/bad' });
    expect(report).toHaveBeenCalledTimes(1);
  });
});

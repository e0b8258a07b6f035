import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, retry, wrap, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { z } from 'zod';
import { onBothEngines } from '../support/harness.ts';
import { aMoment, anHour, eventually, fail, fault, gate, lost, refusingRow, same, throwing } from './helpers.ts';

type Rows = Ref<number[]>;

onBothEngines('Handlers', (it) => {
  it('makes and opens a class once for a worker, and closes it with the runtime', async ({ site }) => {
    const events: string[] = [];
    class Model {
      private factor = 0;
      async open(): Promise<void> {
        events.push('open');
        await aMoment();
        this.factor = 10;
      }
      run(n: number): number {
        return n * this.factor;
      }
      close(): void {
        events.push('close');
      }
    }
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('again', flow.map('score', rows, Model, { chunkSize: 1 }), wrap(Model, retry.none())),
    );
    const runtime = await site.worker([p]);

    const results = await Promise.all([runtime.run(p, [1, 2]), runtime.run(p, [3])]);
    expect(results.map(({ value }) => value)).toEqual([[100, 200], [300]]);
    expect(events).toEqual(['open']);

    await runtime.close();
    expect(events).toEqual(['open', 'close']);
  });

  it('treats an open that fails as a failure of the call, and opens again on the retry', async ({ site }) => {
    let opens = 0;
    class Pool {
      open(): void {
        if (++opens === 1) throw fault('network');
      }
      run(_: null, ctx: Context): number {
        return ctx.attempt;
      }
    }

    expect(
      (
        await site.run(
          pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, Pool, retry.fixed(1, 1))),
          null,
        )
      ).value,
    ).toBe(2);
  });

  for (const kind of ['step', 'mapBatches'] as const) {
    it(`closes a class that opens after its ${kind} was stopped, and does not call it`, async ({ site }) => {
      const [opening, opened, run, close] = [gate(), gate(), vi.fn(same<number[]>), vi.fn()];
      class Model {
        open = () => (opening.open(), opened.opened);
        run = run;
        close = close;
      }
      const p = pipeline('p', (flow, rows: Rows) =>
        kind === 'step' ? flow.step('a', rows, Model) : flow.mapBatches('a', rows, Model),
      );
      const runtime = await site.worker([p]);
      await runtime.submit(p, [1]);
      await opening.opened;
      await runtime.close();

      opened.open();

      await aMoment();
      expect(run).not.toHaveBeenCalled();
      await eventually(() => expect(close).toHaveBeenCalledTimes(1));
    });
  }

  it('R1: gives each row of a reduce its own idempotency key, which a retry keeps', async ({ site }) => {
    const keys: string[] = [];
    const add = (total: number, n: number, ctx: Context) =>
      keys.push(ctx.idempotencyKey) === 3 ? fail(fault('network')) : total + n;
    const p = pipeline('p', (flow, rows: Rows) => flow.reduce('total', rows, add, 0, retry.fixed(1, 1)));

    expect((await site.run(p, [1, 1, 2])).value).toBe(4);

    expect(new Set(keys).size).toBe(3);
    expect(keys.slice(3)).toEqual(keys.slice(0, 3));
  });

  it('closes a batched lookup with the runtime', async ({ site }) => {
    const lookup = { getMany: () => new Map<number, string>(), close: vi.fn() };
    const runtime = await site.worker([
      pipeline('p', (flow, rows: Ref<{ id: number }[]>) =>
        flow.join('j', rows, lookup, { on: 'id', as: 'name', type: 'left' }),
      ),
    ]);
    await runtime.run('p', [{ id: 1 }]);

    await runtime.close();

    expect(lookup.close).toHaveBeenCalledTimes(1);
  });

  it("applies a wrapper's policy under the node's own options, and leaves the wrapped function as it was", async ({
    site,
  }) => {
    const check = refusingRow(1);
    const lenient = wrap(check, { onError: 'ignore' });
    const p = pipeline('p', (flow, rows: Rows) => ({
      wrapped: flow.map('wrapped', rows, lenient),
      overridden: flow.map('overridden', rows, lenient, { onError: 'log' }),
      bare: flow.capture('guard', (f) => f.map('bare', rows, check)).value,
    }));

    expect(lost(await site.run(p, [1]))).toEqual([
      'p/guard/bare captured 1',
      'p/overridden logged 1',
      'p/wrapped ignored 1',
    ]);
  });

  it('writes retries and logged errors to logPath as JSON Lines, and not ignored ones', async ({ site }) => {
    const logPath = join(site.dir, 'logs', 'errors.jsonl');
    const handler = (n: number, ctx: Context): number =>
      fail(fault(n === 1 ? 'notFound' : 'network', `row ${n} try ${ctx.attempt}`));
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', rows, handler, { ...retry.fixed(1, 1), ignoreOn: ['notFound'], onError: 'log', logPath }),
    );
    const runtime = await site.worker([p]);

    await runtime.run(p, [1, 2]);
    await runtime.close();

    const lines = (await readFile(logPath, 'utf8')).trimEnd().split('\n');
    expect(lines.map((line) => /row \d try \d/.exec(JSON.stringify(JSON.parse(line)))?.[0])).toEqual([
      'row 2 try 1',
      'row 2 try 2',
    ]);
  });

  it('goes on, and says so, when logPath cannot be written', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.step('a', rows, throwing(), { onError: 'log', logPath: site.dir }),
    );

    expect((await site.run(p, [1])).status).toBe('degraded');
    await eventually(() => expect([...site.logged('warn'), ...site.logged('error')].join()).toContain(site.dir));
  });

  it('checks each row against output, offers a miss to the policy, and does not change what passes', async ({
    site,
  }) => {
    const output = z.object({ n: z.number().max(1) });
    const p = pipeline('p', (flow, rows: Rows) =>
      flow.map('m', rows, (n) => ({ n, extra: true }), { output, ignoreOn: ['invalidData'] }),
    );

    expect((await site.run(p, [1, 2])).value).toEqual([{ n: 1, extra: true }, null]);
  });

  it("hands on what the pipeline's input schema makes of the input", async ({ site }) => {
    const p = pipeline({ name: 'p', input: z.object({ limit: z.number().default(10) }) }, (flow, query) =>
      flow.step('a', query, same),
    );

    expect((await site.run(p, {})).value).toEqual({ limit: 10 });
  });

  it('tells a handler its run, path, attempt, revision and nearest time limit', async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.timein<unknown>('box', 2 * anHour, {
        primary: (f) =>
          f.step(
            'a',
            input,
            (_, ctx) => [ctx.runId, ctx.path, ctx.attempt, ctx.revision, Math.round(ctx.remainingMs / anHour)],
            { timeoutMs: 3 * anHour },
          ),
        fallback: () => input,
      }),
    );

    const { id, value } = await site.run(p, null, { deadlineMs: 4 * anHour });

    expect(value).toEqual([id, 'p/box/a', 1, 1, 2]);
  });

  it('adds the run and the path to what a handler logs', async ({ site }) => {
    const { id } = await site.run(
      pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, (_, ctx) => ctx.log.info({ n: 1 }, 'hello'))),
      null,
    );

    const { fields = {} } = site.logs.find(({ message }) => message === 'hello') ?? {};
    expect(Object.values(fields)).toEqual(expect.arrayContaining([id, 'p/a', 1]));
  });

  it('starts a node only when those in its after have ended', async ({ site }) => {
    const order: string[] = [];
    const p = pipeline('p', (flow, input: Ref<null>) => {
      const first = flow.step('first', input, () => aMoment().then(() => order.push('first')));
      return flow.step('second', input, () => order.push('second'), { after: [first] });
    });

    await site.run(p, null);

    expect(order).toEqual(['first', 'second']);
  });
});

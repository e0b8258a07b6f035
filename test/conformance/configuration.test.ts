import { pipeline, retry, type Flow, type Params, type Ref } from 'spillway';
import { afterEach, expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { aMoment, anHour, hang, hanging, refusing, refusingRow, same, throwing } from './helpers.ts';

type Rows = Ref<number[]>;
type Body = (flow: Flow, rows: Rows, own?: boolean) => Ref;

const partitioned: Body = (flow, rows, ignoreFailures) =>
  flow.partition('parts', rows, refusing(1), { size: 1, ignoreFailures });

const switches: [name: string, byDefault: boolean, body: Body][] = [
  [
    'IGNORE_UNION_EXCEPTION',
    true,
    (flow, rows, ignoreFailures) => flow.union('all', [flow.step('bad', rows, throwing()), rows], { ignoreFailures }),
  ],
  [
    'IGNORE_JOIN_QUERY_EXCEPTION',
    true,
    (flow, rows, ignoreFailures) =>
      flow.join(
        'j',
        flow.map('keyed', rows, (id) => ({ id })),
        refusingRow(1),
        { on: 'id', as: 'match', type: 'left', ignoreFailures },
      ),
  ],
  ['IGNORE_PARTITION_EXCEPTION', false, partitioned],
];

/** Whether the run went on, as opposed to failing. */
const survives = (run: Promise<unknown>): Promise<boolean> =>
  run.then(
    () => true,
    () => false,
  );

afterEach(() => {
  vi.unstubAllEnvs();
});

onBothEngines('Configuration', (it) => {
  it.for(switches)(
    "C1: %s is the node's option, else the param, else the environment, else the default",
    async ([name, byDefault, body], { site }) => {
      const plain = pipeline('plain', body);
      const own = pipeline('own', (flow, rows: Rows) => body(flow, rows, !byDefault));
      const runtime = await site.worker([plain, own]);
      const params = { [name]: byDefault };

      const unset = await survives(runtime.run(plain, [1, 2]));
      vi.stubEnv(name, String(!byDefault));
      const byEnvironment = await survives(runtime.run(plain, [1, 2]));
      const byParam = await survives(runtime.run(plain, [1, 2], { params }));
      vi.stubEnv(name, String(byDefault));
      const byOption = await survives(runtime.run(own, [1, 2], { params }));

      expect([unset, byEnvironment, byParam, byOption]).toEqual([byDefault, !byDefault, byDefault, !byDefault]);
    },
  );

  it("C1: NODE_EXEC_TIMEOUT is the node's timeoutMs, else the param, else the environment, else none", async ({
    site,
  }) => {
    const hoursLeft = (_: null, { remainingMs }: { remainingMs: number }): number => Math.round(remainingMs / anHour);
    const p = pipeline('p', (flow, input: Ref<null>) => ({
      plain: flow.step('plain', input, hoursLeft),
      own: flow.step('own', input, hoursLeft, { timeoutMs: 3 * anHour }),
      none: flow.step('none', input, hoursLeft, { timeoutMs: 0 }),
    }));
    const runtime = await site.worker([p]);

    expect((await runtime.run(p, null)).value).toEqual({ plain: Infinity, own: 3, none: Infinity });
    vi.stubEnv('NODE_EXEC_TIMEOUT', String(anHour));
    expect((await runtime.run(p, null)).value).toEqual({ plain: 1, own: 3, none: Infinity });
    expect((await runtime.run(p, null, { params: { NODE_EXEC_TIMEOUT: 2 * anHour } })).value).toEqual({
      plain: 2,
      own: 3,
      none: Infinity,
    });
  });

  it('C1: NODE_EXEC_TIMEOUT bounds each attempt', async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, hang, retry.fixed(2, 1)));

    expect((await site.fail(p, null, { params: { NODE_EXEC_TIMEOUT: 20 } })).failure).toMatchObject({
      kind: 'timeout',
      attempt: 3,
    });
  });

  it('C1: no other param reads the environment', async ({ site }) => {
    vi.stubEnv('REGION', 'north');
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, (_, ctx) => ctx.get('REGION', 'unset')));

    expect((await site.run(p, null)).value).toBe('unset');
  });

  it("C1: a run's params are laid over the pipeline's", async ({ site }) => {
    const p = pipeline({ name: 'p', params: { limit: 10, tier: 'free' } }, (flow, input: Ref<null>) =>
      flow.step('a', input, (_, ctx) => [ctx.get('limit', 0), ctx.get('tier'), ctx.get('missing')]),
    );

    expect((await site.run(p, null, { params: { limit: '25' } })).value).toEqual([25, 'free', undefined]);
  });

  it('C2: a takeover keeps the environment that the first supervisor read', async ({ site }) => {
    const first = hanging();
    const build = (wait: typeof hang | typeof same<number[]>) =>
      pipeline('p', (flow, rows: Rows) => partitioned(flow, flow.step('wait', rows, wait)));
    vi.stubEnv('IGNORE_PARTITION_EXCEPTION', 'true');
    const old = await site.worker([build(first.handler)]);
    const id = await old.submit('p', [1, 2]);
    await first.started;
    await old.close();

    vi.stubEnv('IGNORE_PARTITION_EXCEPTION', 'false');
    const heir = await site.worker([build(same)]);

    expect(await heir.result(id)).toMatchObject({ status: 'degraded', value: [2] });
  });

  it('C2: set reaches later nodes and what they call, never an earlier node or a caller', async ({ site }) => {
    const read = (flow: Flow, name: string, input: Ref) => flow.step(name, input, (_, ctx) => ctx.get('tier', 'unset'));
    const inner = pipeline('inner', (flow, input: Ref) => {
      const inherited = read(flow, 'inherited', input);
      flow.set('tier', 'inner');
      return { inherited, own: read(flow, 'own', input) };
    });
    const p = pipeline('p', (flow, input: Ref<null>) => {
      const before = read(flow, 'before', flow.step('slow', input, aMoment));
      flow.set('tier', 'outer');
      const called = flow.call('sub', inner, input);
      return { before, called, after: read(flow, 'after', called) };
    });
    const runtime = await site.worker([p]);

    expect((await runtime.run(p, null, { params: { tier: 'run' } })).value).toEqual({
      before: 'run',
      called: { inherited: 'outer', own: 'inner' },
      after: 'outer',
    });
    expect((await runtime.run(inner, null)).value).toEqual({ inherited: 'unset', own: 'inner' });
  });

  it.for([
    [true, false],
    [false, true],
  ] as const)(
    'C2: a union goes by the switch as it was when the failing node started (%s, then %s)',
    async ([atNode, atUnion], { site }) => {
      const p = pipeline('p', (flow, rows: Rows) => {
        flow.set('IGNORE_UNION_EXCEPTION', atNode);
        const bad = flow.step('bad', rows, throwing());
        flow.set('IGNORE_UNION_EXCEPTION', atUnion);
        return flow.union('all', [bad, rows]);
      });

      expect(await survives(site.run(p, [1]))).toBe(atNode);
    },
  );

  it.for<Params>([{ IGNORE_PARTITION_EXCEPTION: 'yes' }, { NODE_EXEC_TIMEOUT: '5s' }])(
    'C3: the params %j are an error that names the setting',
    async (params, { site }) => {
      await expect(site.run(pipeline('p', partitioned), [2], { params })).rejects.toThrow(Object.keys(params)[0]);
    },
  );

  it('C3: an environment variable that does not parse is an error that names it', async ({ site }) => {
    const p = pipeline('p', partitioned);
    const runtime = await site.worker([p]);
    vi.stubEnv('IGNORE_PARTITION_EXCEPTION', 'maybe');

    await expect(runtime.run(p, [2])).rejects.toThrow(/IGNORE_PARTITION_EXCEPTION.*maybe/);
  });

  it('C3: letter case does not matter', async ({ site }) => {
    const params = { ignore_partition_exception: 'TRUE' };

    expect((await site.run(pipeline('p', partitioned), [1, 2], { params })).value).toEqual([2]);
  });
});

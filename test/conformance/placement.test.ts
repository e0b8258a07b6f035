import { pipeline, UsageError, type Context, type Flow, type Ref } from 'spillway';
import { describe, expect, test, vi } from 'vitest';
import { onBothEngines, useEngine, type Site } from '../support/harness.ts';
import { actorAt, aMoment, eventually, fail, fault, gate, hanging, same, upTo } from './helpers.ts';

type Rows = Ref<number[]>;

describe('Several workers (nats)', () => {
  const newSite = useEngine('nats');
  const it = test.extend<{ site: Site }>({
    site: async ({ onTestFinished }, use) => {
      const site = newSite();
      onTestFinished(() => site.close());
      await use(site);
    },
  });

  it('R6: a node waits for a worker of its pool, says so, and runs only there', async ({ site }) => {
    const on = (worker: string) =>
      pipeline('p', (flow, rows: Rows) => ({
        plain: flow.map('plain', rows, () => worker, { chunkSize: 1 }),
        heavy: flow.step('heavy', rows, () => worker, { pool: 'gpu', timeoutMs: 250 }),
        parts: flow.partition('parts', rows, () => [worker], { size: 1, pool: 'gpu' }),
      }));
    const cpu = await site.worker([on('cpu')], { placement: 'auto' });
    const id = await cpu.submit('p', upTo(3));
    await eventually(async () =>
      expect(await actorAt(cpu, id, 'p/heavy')).toMatchObject({
        state: 'queued',
        waitingFor: expect.stringContaining("pool 'gpu'"),
      }),
    );

    const gpu = await site.worker([on('gpu')], { placement: 'auto', pools: ['gpu'] });

    const value = { plain: ['cpu', 'cpu', 'cpu'], heavy: 'gpu', parts: ['gpu', 'gpu', 'gpu'] };
    expect((await cpu.result(id)).value).toEqual(value);
    expect((await actorAt(cpu, id, 'p/heavy'))?.waitingFor).toBeUndefined();
    expect((await gpu.run('p', upTo(3))).value).toEqual(value);
  });

  it('R6: during a deploy, a node goes only to workers whose code has it', async ({ site }) => {
    const release = (name: string) =>
      pipeline('p', (flow, rows: Rows) => flow.partition(name, rows, () => [name], { size: 1, pool: 'gpu' }));
    const supervisor = await site.worker([release('new')]);
    const id = await supervisor.submit('p', upTo(12));
    await eventually(async () => expect((await supervisor.inspect(id)).status).toBe('running'));

    await site.worker([release('old')], { pools: ['gpu'] });
    await aMoment();
    await eventually(async () => expect((await actorAt(supervisor, id, 'p/new/0'))?.waitingFor).toContain("'p/new'"));
    await site.worker([release('new')], { pools: ['gpu'] });

    expect((await supervisor.result(id)).value).toEqual(upTo(12).map(() => 'new'));
  });

  it("a node's concurrency bounds its calls over all workers, and is reached", async ({ site }) => {
    const release = gate();
    const busy: string[] = [];
    let [inFlight, most] = [0, 0];
    const on = (worker: string) => {
      const work = async (part: number[]) => {
        busy.push(worker);
        most = Math.max(most, ++inFlight);
        await release.opened;
        inFlight--;
        return part;
      };
      return pipeline('p', (flow, rows: Rows) => flow.partition('parts', rows, work, { size: 1, concurrency: 5 }));
    };
    for (const name of ['a', 'b', 'c']) await site.worker([on(name)], { concurrency: 2, placement: 'auto' });
    const running = (await site.client()).run('p', upTo(30));
    await eventually(() => expect(new Set(busy).size).toBe(3));
    await eventually(() => expect(inFlight).toBe(5));
    await aMoment();
    release.open();

    expect((await running).value).toEqual(upTo(30));
    expect(most).toBe(5);
  });

  it('D3: a replay for one version makes every call there, and is refused while no worker has it', async ({ site }) => {
    const on = (version: string) => {
      const work = (_: number, { revision }: Context) => (revision === 1 ? fail(fault('network')) : version);
      return pipeline('p', (flow, rows: Rows) =>
        flow.map('after', flow.map('m', rows, work, { onError: 'deadLetter', chunkSize: 1 }), (by) => by + version),
      );
    };
    const old = await site.worker([on('v1')], { version: 'v1' });
    const { id } = await old.run('p', upTo(12));
    await expect(old.deadLetters.replay({ run: id }, { version: 'v2' })).rejects.toThrow(/v2/);
    await site.worker([on('v2')], { version: 'v2', concurrency: 1 });

    const [healed] = await old.deadLetters.replay({ run: id }, { version: 'v2' });

    expect(healed).toMatchObject({ revision: 2, value: upTo(12).map(() => 'v2v2') });
  });
});

onBothEngines('Namespaces', (it) => {
  it('keep apart the runs, keys, letters and workers of deployments that share a store', async ({ site, task }) => {
    const open = (name: string) => {
      const work = (n: number) => (n === 2 && name === 'blue' ? fail(fault('network')) : name);
      const p = pipeline('p', (flow, rows: Rows) => flow.map('m', rows, work, { onError: 'deadLetter', chunkSize: 1 }));
      return site.worker([p], { namespace: `${name} ${task.id}.*`, version: name });
    };
    const [blue, green] = [await open('blue'), await open('green')];

    const ours = await blue.run('p', upTo(3), { key: 'k' });
    const theirs = await green.run('p', upTo(3), { key: 'k' });
    const { id } = await blue.run('p', [1]);

    expect([ours.value, theirs.value]).toEqual([
      ['blue', 'blue'],
      ['green', 'green', 'green'],
    ]);
    await expect(green.inspect(id)).rejects.toThrow(UsageError);
    await eventually(async () => expect((await green.runs()).items).toMatchObject([{ status: 'succeeded' }]));
    expect([(await blue.deadLetters.list()).items.length, (await green.deadLetters.list()).items.length]).toEqual([
      1, 0,
    ]);
    await eventually(async () => expect((await green.workers()).items).toMatchObject([{ version: 'green' }]));
  });
});

onBothEngines('Deploys', (it) => {
  /** Leaves a run whose node `a` has finished and whose node `b` has not. */
  async function halfDone(site: Site): Promise<string> {
    const b = hanging();
    const old = await site.worker([
      pipeline('p', (flow, n: Ref<number>) =>
        flow.step(
          'b',
          flow.step('a', n, (value) => value + 1),
          b.handler,
        ),
      ),
    ]);
    const id = await old.submit('p', 1);
    await b.started;
    await old.close();
    return id;
  }

  const extended = (a: (n: number) => number) =>
    pipeline('p', (flow, n: Ref<number>) => flow.step('new', flow.step('a', n, a), (value) => value * 10));

  it('R6: a run resumes on new code that has its finished nodes, whatever became of the others', async ({ site }) => {
    const id = await halfDone(site);
    const a = vi.fn(same<number>);

    const heir = await site.worker([extended(a)]);

    expect(await heir.result(id)).toMatchObject({ status: 'succeeded', value: 20 });
    expect(a).not.toHaveBeenCalled();
  });

  it.for([
    ['is missing', (flow, n, work) => flow.step('b', n, work)],
    ['is of another kind', (flow, n, work) => flow.capture('a', (f) => f.step('b', n, work)).value],
    ['reads other inputs', (flow, n, work) => flow.step('a', flow.step('before', n, work), work)],
  ] satisfies [string, (flow: Flow, n: Ref<number>, work: (n: number) => number) => Ref<unknown>][])(
    'R6: a run waits, and says why, while a finished node %s',
    async ([, build], { site }) => {
      const id = await halfDone(site);
      const work = vi.fn((n: number) => n);
      const misfit = await site.worker([pipeline('p', (flow, n: Ref<number>) => build(flow, n, work))]);

      await eventually(async () => expect((await misfit.inspect(id)).waitingFor).toContain('p/a'));
      expect(work).not.toHaveBeenCalled();
      expect((await misfit.run('p', 7)).value).toBe(7);

      await site.worker([extended(same)]);
      expect((await misfit.result(id)).value).toBe(20);
      expect((await misfit.inspect(id)).waitingFor).toBeUndefined();
    },
  );

  it('R6: a run that waits for code that fits can be cancelled', async ({ site }) => {
    const id = await halfDone(site);
    const misfit = await site.worker([pipeline('p', (flow, n: Ref<number>) => flow.step('b', n, same))]);
    await eventually(async () => expect((await misfit.inspect(id)).waitingFor).toContain('p/a'));

    expect(await misfit.cancel(id)).toBe('cancelled');
  });
});

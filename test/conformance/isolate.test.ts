import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { DefinitionError, pipeline, type Ref } from 'spillway';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Shell } from '../cli/shell.ts';
import { onBothEngines, runError, useEngine, type Site } from '../support/harness.ts';
import { actorAt, eventually, same, statesOf, upTo } from './helpers.ts';

const module = join(import.meta.dirname, 'fixtures/isolated.ts');
const threads = Math.max(2, availableParallelism());

const worker = (site: Site) => site.worker([], { modules: [module] });

function calls({ dir }: Site): string[] {
  const file = join(dir, 'calls');
  return existsSync(file) ? readFileSync(file, 'utf8').trimEnd().split('\n') : [];
}

/** Threads are listed in the process's diagnostic report, whoever started them. */
function isolatedThreads(): number {
  const { workers } = process.report.getReport() as { workers: unknown[] };
  return workers.length;
}

onBothEngines('isolate', (it) => {
  it('runs steps, maps, partitions, joins, merges and called pipelines in a thread', async ({ site }) => {
    const rows = [{ at: new Date('2001-06-01') }, { at: new Date('2002-06-01') }];
    const joined = rows.map((row, at) => ({ ...row, year: 2001 + at }));

    expect((await (await worker(site)).run('every-kind', rows)).value).toEqual({
      ...{ called: 2, map: [2001, 2002], batches: [2001, 2002], partition: [2001, 2002] },
      ...{ filter: [rows[1]], flatMap: [2001, 0, 2002, 0], sink: { written: 2 } },
      ...{ join: joined, getMany: joined, merge: [2] },
    });
  });

  it('takes a call through its rate limit and into a thread', async ({ site }) => {
    expect((await (await worker(site)).run('limited', 7)).value).toBe(7);
  });

  it('carries values and failures whole', async ({ site }) => {
    const runtime = await worker(site);
    const value = [new Date(5), 2n ** 70n, new Map([[1, new Set(['a'])]]), Buffer.from('b'), undefined, -0];

    expect((await runtime.run('echo', value)).value).toStrictEqual(value);
    expect((await runError(runtime.run('throwing', null))).failure).toMatchObject({
      ...{ kind: 'network', code: 'QUOTA', message: 'over quota', path: 'throwing/a', attempt: 2 },
      classes: ['QuotaError', 'RangeError', 'Error'],
      fields: { limit: 5n },
      cause: { code: 'ECONNRESET' },
      stack: expect.stringContaining('isolated.ts'),
    });
    expect((await runError(runtime.run('uncarriable', null))).failure).toMatchObject({
      kind: 'schema',
      message: expect.stringContaining('result.callback'),
    });
  });

  it('gives the handler its context', async ({ site }) => {
    const { id, value } = await (await worker(site)).run('context', null, { params: { dir: site.dir, size: '12' } });

    expect(value).toEqual({ attempt: 2, runId: id, path: 'context/a', revision: 1, isLimited: true, size: 12 });
    const [key] = calls(site);
    expect(calls(site)).toEqual([expect.stringMatching(/^[0-9a-f]{32}$/), key]);
    await eventually(() =>
      expect(site.logs.find(({ message }) => message === 'from a thread')?.fields).toMatchObject({
        rows: 3,
        runId: id,
      }),
    );
  });

  it('aborts the signal inside the thread at the timeout', async ({ site }) => {
    const { failure } = await runError((await worker(site)).run('listening', null, { params: { dir: site.dir } }));

    expect(failure).toMatchObject({ kind: 'timeout', code: 'ATTEMPT_TIMEOUT' });
    await eventually(() => expect(calls(site)).toEqual(['TimeoutError']));
  });

  it('kills a handler that never yields at its timeout, and retries it', async ({ site }) => {
    expect((await (await worker(site)).run('spinning-once', null)).value).toBe(2);
  });

  it('shows the progress of a handler that never yields, and frees its thread on a cancellation', async ({ site }) => {
    const runtime = await worker(site);
    const ids = await Promise.all(upTo(threads).map(() => runtime.submit('spinning', null)));
    for (const id of ids) {
      await eventually(async () => expect((await actorAt(runtime, id, 'spinning/a'))?.progress?.done).toBe(1));
    }
    const next = runtime.run('echo', 1);

    await Promise.all(ids.map((id) => runtime.cancel(id)));

    expect((await next).value).toBe(1);
  });

  it('does not count loading and opening against the timeout', async ({ site }) => {
    expect((await (await worker(site)).run('slow-to-open', null)).value).toBe('in time');
  });

  it('opens a class once in each thread, and closes it and the threads with the runtime', async ({ site }) => {
    const before = isolatedThreads();
    const runtime = await worker(site);
    const { value } = await runtime.run('model', upTo(40), { params: { dir: site.dir } });
    const opened = calls(site);
    await runtime.close();

    expect(value).toEqual(upTo(40).map(() => 1));
    expect(opened).toEqual([...new Set(opened)]);
    expect(calls(site).slice(opened.length).sort()).toEqual(opened.map((line) => line.replace('open', 'close')).sort());
    expect(isolatedThreads()).toBeLessThanOrEqual(before);
  });

  it('R4: a thread that exits costs a restart, not a retry, and finished rows are kept', async ({ site }) => {
    const { value } = await (await worker(site)).run('exiting', upTo(4), { params: { dir: site.dir, once: true } });

    expect(value).toEqual([1, 2, 3, 4]);
    expect(calls(site)).toEqual([1, 2, 3, 3, 4].map((row) => `${row} attempt 1`));
  });

  it('R4: a handler that ends its thread 3 times fails as crashed, and the worker goes on', async ({ site }) => {
    const runtime = await worker(site);

    const exited = await runError(runtime.run('exiting', [3], { params: { dir: site.dir } }));

    expect(exited.failure).toMatchObject({ kind: 'crashed', message: expect.stringContaining('code: 7') });
    expect(calls(site)).toEqual(['3 attempt 1', '3 attempt 1', '3 attempt 1']);
    expect((await runtime.run('echo', 1)).value).toBe(1);
  });

  it("logs a stray rejection with its stack, and keeps the thread and the next row's call", async ({ site }) => {
    const { value } = await (await worker(site)).run('leaking', upTo(8), { params: { dir: site.dir } });

    expect(value).toEqual(upTo(8));
    expect(calls(site)).toEqual(upTo(8).map(String));
    await eventually(() =>
      expect(site.logs.find(({ fields }) => fields.stray)?.fields.stack).toMatch(/telemetry is down\n.*isolated\.ts/),
    );
  });

  it('fails a call that a late throw has left with no way to end, and logs the throw', async ({ site }) => {
    const { failure } = await runError((await worker(site)).run('stray-throw', null));

    expect(failure).toMatchObject({ kind: 'logic', code: 'NEVER_SETTLED', attempt: 1 });
    expect(site.logs.map(({ message }) => message)).toContain(
      'Nothing caught this error, and work goes on: nobody catches this',
    );
  });

  it("adds no listener to the host program's process", async ({ site }) => {
    const count = () => [process.listenerCount('uncaughtException'), process.listenerCount('unhandledRejection')];
    const before = count();

    await (await worker(site)).run('echo', 1);

    expect(count()).toEqual(before);
  });

  it('leaves queued the calls that have no thread, and goes on with other work', async ({ site }) => {
    const plain = pipeline('plain', (flow, n: Ref<number>) => flow.step('a', n, same));
    const runtime = await site.worker([plain], { modules: [module] });
    const id = await runtime.submit('gated', upTo(threads + 1), { params: { dir: site.dir } });
    await eventually(() => expect(calls(site)).toHaveLength(threads));

    expect((await runtime.run(plain, 1)).value).toBe(1);
    expect(Object.values(await statesOf(runtime, id)).filter((state) => state === 'queued')).toHaveLength(1);
    writeFileSync(join(site.dir, 'open'), '');
    expect((await runtime.result(id)).value).toEqual(upTo(threads + 1));
  });

  it('refuses at open a pipeline whose module it does not know', async ({ site }) => {
    const opening = site.worker([pipeline('p', (flow, n: Ref<number>) => flow.step('a', n, same, { isolate: true }))]);

    await expect(opening).rejects.toThrow(DefinitionError);
    await expect(opening).rejects.toThrow(/^p\/a: isolate is set, .* modules/);
  });
});

describe('isolate, on a cluster', () => {
  const newSite = useEngine('nats');

  it('hands the calls that have no thread to a worker that joins', async () => {
    const site = newSite();
    onTestFinished(() => site.close());
    const first = await site.worker([], { modules: [module], placement: 'auto' });
    await first.submit('gated', upTo(threads + 1), { params: { dir: site.dir } });
    await eventually(() => expect(calls(site)).toHaveLength(threads));

    await worker(site);

    await eventually(() => expect(calls(site)).toHaveLength(threads + 1));
  });
});

describe('isolate', () => {
  it('is refused on a node that cannot have it', () => {
    const isolate = true;
    const refusals = [
      () => pipeline('p', (flow, rows: Ref<number[]>) => flow.source('a', rows, same, { isolate })),
      () => pipeline('p', (flow, rows: Ref<number[]>) => flow.reduce('a', rows, (sum, n) => sum + n, 0, { isolate })),
      () => pipeline('p', (flow, rows: Ref<number[]>) => flow.union('a', [rows], { isolate } as object)),
    ];

    for (const define of refusals) {
      expect(define).toThrow(DefinitionError);
      expect(define).toThrow(/^p\/a: .*isolate/);
    }
  });

  it('lets a process end by itself after close, though a handler never yields', async () => {
    const shell = new Shell();
    const script = `
      import { openRuntime } from ${JSON.stringify(new URL('../../dist/index.js', import.meta.url).href)};
      const runtime = await openRuntime({ modules: [${JSON.stringify(module)}], drainMs: 1 });
      await runtime.run('echo', 1);
      for await (const view of runtime.watch(await runtime.submit('spinning', null))) if (view.children[0]?.progress) break;
      await runtime.close();`;

    expect(await shell.spawn(process.execPath, [shell.write('main.mjs', script)]).ended).toMatchObject({ status: 0 });
  });
});

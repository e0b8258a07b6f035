import { pipeline, retry, type Page, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import {
  actorAt,
  actorsOf,
  aMoment,
  collect,
  eventually,
  fail,
  fault,
  gate,
  hang,
  refusing,
  same,
  upTo,
} from './helpers.ts';

type Rows = Ref<number[]>;

/** Holds out rows over 100 as not found and negative ones as invalid, and fails on no rows. */
const sorting = (name: string) =>
  pipeline(name, (flow, rows: Rows) => {
    const some = flow.assert('some', rows, (all) => all.length > 0);
    const found = flow.map('find', some, (n) => (n > 100 ? fail(fault('notFound', 'gone', { code: 'GONE' })) : n), {
      onError: 'deadLetter',
      chunkSize: 2,
    });
    return flow.map('finder', found, (n) => (n < 0 ? fail(fault('invalidData')) : n), { onError: 'deadLetter' });
  });

async function pagesOf<T>(read: (cursor: string | undefined) => Promise<Page<T>>): Promise<(readonly T[])[]> {
  let page = await read(undefined);
  const pages = [page.items];
  while (page.next !== undefined && pages.length < 20) {
    page = await read(page.next);
    pages.push(page.items);
  }
  return pages;
}

onBothEngines('Inspection', (it) => {
  it('shows another runtime the tree of actors, with states, attempts, workers, times, rows and failures', async ({
    site,
  }) => {
    const p = pipeline('p', (flow, rows: Rows) => {
      const loaded = flow.step(
        'load',
        rows,
        (all, ctx) => (ctx.attempt === 1 ? fail(fault('network')) : all),
        retry.fixed(1, 1),
      );
      return flow.partition('parts', loaded, refusing(3), { size: 2, ignoreFailures: true });
    });
    const { id } = await site.run(p, [1, 2, 3], { key: 'k' });
    const client = await site.client();
    const worker = (await client.workers()).items[0]?.id;

    const view = await client.inspect(id);

    expect(view).toMatchObject({
      ...{ id, pipeline: 'p', key: 'k', status: 'degraded', revision: 1, openLetters: 1, path: 'p', kind: 'run' },
      children: [
        {
          path: 'p/load',
          kind: 'step',
          state: 'succeeded',
          attempt: 2,
          worker,
          failure: { kind: 'network' },
          children: [],
        },
        {
          ...{ path: 'p/parts', kind: 'partition', rowsIn: 3, rowsOut: 2 },
          children: [
            { path: 'p/parts/0', state: 'succeeded', worker },
            { path: 'p/parts/1', failure: { message: 'bad 3' } },
          ],
        },
      ],
    });
    expect(actorsOf(view).filter(({ startedAt = NaN, endedAt = NaN }) => !(startedAt <= endedAt))).toEqual([]);
  });

  it('shows the progress that a running handler reports', async ({ site }) => {
    await site.worker([
      pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, (_, ctx) => (ctx.progress(3, 10), hang(_, ctx)))),
    ]);
    const client = await site.client();
    const id = await client.submit('p', null);

    await eventually(async () =>
      expect((await actorAt(client, id, 'p/a'))?.progress).toMatchObject({ done: 3, total: 10 }),
    );
  });

  it('watches a run from another runtime until it ends', async ({ site }) => {
    const release = gate();
    await site.worker([pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, () => release.opened))]);
    const client = await site.client();
    const statuses: string[] = [];

    for await (const view of client.watch(await client.submit('p', null))) {
      statuses.push(view.status);
      if (view.status === 'running') release.open();
    }

    expect(statuses.slice(-2)).toEqual(['running', 'succeeded']);
  });

  it('gives one view of a run that has ended', async ({ site }) => {
    const { id } = await site.run(sorting('p'), [1]);

    expect(await collect((await site.client()).watch(id))).toMatchObject([{ status: 'succeeded' }]);
  });

  it('stops watching when the signal aborts, and leaves the run alone', async ({ site }) => {
    const runtime = await site.worker([pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, hang))]);
    const id = await runtime.submit('p', null);
    const controller = new AbortController();

    for await (const { status } of runtime.watch(id, { signal: controller.signal })) {
      if (status === 'running') void aMoment().then(() => controller.abort());
    }

    expect((await runtime.inspect(id)).status).toBe('running');
  });

  it('lists runs in pages, the latest first', async ({ site }) => {
    const runtime = await site.worker([sorting('p')]);
    const ids: string[] = [];
    for (const n of upTo(5)) ids.unshift((await runtime.run('p', [n])).id);
    const client = await site.client();

    await eventually(async () => {
      const pages = await pagesOf((cursor) => client.runs({ limit: 2, cursor }));
      expect(pages.map((page) => page.map(({ id }) => id))).toEqual([ids.slice(0, 2), ids.slice(2, 4), ids.slice(4)]);
    });
  });

  it('lists each of the runs that were submitted together once', async ({ site }) => {
    const runtime = await site.worker([sorting('p')]);
    const results = await Promise.all(upTo(25).map((n) => runtime.run('p', [n])));

    await eventually(async () => {
      const pages = await pagesOf((cursor) => runtime.runs({ limit: 10, cursor }));
      expect(
        pages
          .flat()
          .map(({ id }) => id)
          .sort(),
      ).toEqual(results.map(({ id }) => id).sort());
    });
  });

  it('filters runs by pipeline, status and time, and lists those that have not ended', async ({ site }) => {
    const runtime = await site.worker([
      sorting('p'),
      sorting('q'),
      pipeline('slow', (flow, input: Ref) => flow.step('a', input, hang)),
    ]);
    await Promise.allSettled([runtime.run('p', [1]), runtime.run('p', []), runtime.run('q', [101])]);
    await aMoment();
    const since = new Date();
    await runtime.submit('slow', null);
    const listed = async (filter: object) =>
      (await runtime.runs(filter)).items.map((run) => `${run.pipeline} ${run.status} ${run.openLetters}`).sort();

    await eventually(async () => {
      expect(await listed({ pipeline: 'p' })).toEqual(['p failed 1', 'p succeeded 0']);
      expect(await listed({ status: 'degraded' })).toEqual(['q degraded 1']);
      expect(await listed({ pipeline: 'q', status: 'failed' })).toEqual([]);
      expect(await listed({ since })).toEqual(['slow running 0']);
    });
  });

  it('lists a healed run once, as it now stands', async ({ site }) => {
    const runtime = await site.worker([sorting('p')]);
    const { id } = await runtime.run('p', [101]);

    await runtime.deadLetters.replay({ run: id }, { input: 1 });

    await eventually(async () =>
      expect((await runtime.runs()).items).toMatchObject([{ id, status: 'succeeded', revision: 2, openLetters: 0 }]),
    );
  });

  it('lists letters in pages, those of the latest run first', async ({ site }) => {
    const runtime = await site.worker([sorting('p')]);
    await runtime.run('p', [101, 102, 103]);
    await runtime.run('p', [201, 202, 203, 204]);

    const pages = await pagesOf((cursor) => runtime.deadLetters.list({ limit: 3, cursor }));

    const inputs = pages.flat().map(({ input }) => input);
    expect(pages.map((page) => page.length)).toEqual([3, 3, 1]);
    expect([inputs.slice(0, 4).sort(), inputs.slice(4).sort()]).toEqual([
      [201, 202, 203, 204],
      [101, 102, 103],
    ]);
  });

  it('filters letters by pipeline, run, path, kind, code and time', async ({ site }) => {
    const runtime = await site.worker([sorting('p'), sorting('q')]);
    const { id } = await runtime.run('p', [101, -1]);
    await aMoment();
    const since = Date.now();
    await runtime.run('q', [102]);
    const inputs = async (filter: object) =>
      (await runtime.deadLetters.list(filter)).items.map(({ input }) => input).sort();

    expect(await inputs({ pipeline: 'q' })).toEqual([102]);
    expect(await inputs({ run: id })).toEqual([-1, 101]);
    expect(await inputs({ path: 'find' })).toEqual([101, 102]);
    expect(await inputs({ path: 'p/find' })).toEqual([101]);
    expect(await inputs({ kind: 'invalidData' })).toEqual([-1]);
    expect(await inputs({ code: 'GONE', pipeline: 'p' })).toEqual([101]);
    expect(await inputs({ since })).toEqual([102]);
  });

  it("groups letters by cause, the largest first, and takes a group's path as a filter", async ({ site }) => {
    const runtime = await site.worker([sorting('p')]);
    await Promise.all([runtime.run('p', [101, 102, 103, -1]), runtime.run('p', [104])]);

    const groups = await runtime.deadLetters.groups();

    expect(groups).toMatchObject([
      { pipeline: 'p', kind: 'notFound', code: 'GONE', message: 'gone', count: 4, runs: 2 },
      { pipeline: 'p', kind: 'invalidData', count: 1, runs: 1 },
    ]);
    expect(await runtime.deadLetters.discard({ path: groups[0]?.path })).toBe(4);
  });

  it('lists the workers that are there, and no client', async ({ site }) => {
    const worker = await site.worker([pipeline('p', (flow, input: Ref) => flow.step('a', input, same))], {
      version: 'v7',
      concurrency: 3,
    });
    const client = await site.client();

    await eventually(async () =>
      expect((await client.workers()).items).toMatchObject([
        { pid: process.pid, version: 'v7', pipelines: ['p'], concurrency: 3 },
      ]),
    );
    await worker.close();
    await eventually(async () => expect((await client.workers()).items).toEqual([]));
  });
});

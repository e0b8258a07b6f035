import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { served } from './served.ts';

onBothEngines('letters over HTTP', (it) => {
  it('groups, lists, edits, replays and discards', async ({ site }) => {
    const { api } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'doubled', input: [-1, 2, -3] })).json;
    expect((await api.get(`/letters/groups?run=${id}`)).json.items).toMatchObject([{ code: 'NEGATIVE', count: 2 }]);
    const { items, next } = (await api.get(`/letters?run=${id}&limit=1`)).json;
    expect((await api.get(`/letters?run=${id}&cursor=${next}`)).json.items).toMatchObject([{ input: -3 }]);
    expect((await api.get(`/letters/${items[0].id}`)).json).toMatchObject({ input: -1, state: 'open' });

    const replayed = (await api.post('/letters/replay', { ids: [items[0].id], input: 5 })).json;
    expect(replayed).toMatchObject({ items: [{ id, revision: 2, status: 'degraded' }], counts: { degraded: 1 } });
    expect(replayed.items[0]).not.toHaveProperty('value');
    expect((await api.get(`/runs/${id}/result`)).json.value).toEqual([10, 4]);
    expect((await api.post('/letters/discard', { filter: { run: id } })).json).toEqual({ discarded: 1 });
  });

  it('keeps the types of an input that is edited as JSON', async ({ site }) => {
    const { api, runtime } = await served(site);
    const input = { ok: false, at: new Date(0), id: 1n, tags: new Set(['a']) };
    for (const by of ['ids', 'filter']) {
      const { id } = await runtime.run('checked', [input]);
      const letter = (await api.get(`/letters/${id}.1`)).json;
      const selection = by === 'ids' ? [letter.id] : { run: id };
      await api.post('/letters/replay', { [by]: selection, input: { ...letter.input, ok: true, id: 2 } });
      expect((await runtime.result(id)).value).toStrictEqual([{ ...input, ok: true, id: 2n }]);
    }
  });

  it('refuses with 409 a replay that a dry run warns of, or that no worker can take', async ({ site }) => {
    const { api } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'summed', input: [-1] })).json;
    const replay = (options = {}) =>
      api.post('/letters/replay', { filter: { run: id }, params: { lenient: true }, ...options });
    expect((await replay({ dryRun: true })).json.items[0].plan).toContainEqual({
      path: 'summed/sum',
      action: 'refuse',
    });
    for (const options of [{}, { version: 'v9', rerunSteps: true }]) {
      expect(await replay(options)).toMatchObject({ status: 409, json: { error: { code: 'refused' } } });
    }
    expect((await replay({ rerunSteps: true })).json.items).toMatchObject([{ status: 'succeeded' }]);
  });

  it('never takes a missing or unclear selection for every letter', async ({ site }) => {
    const { api } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'doubled', input: [-1] })).json;
    const filters = [{}, [], null, { run: '' }, { run: null }, { runId: 'x' }].map((filter) => ({ filter }));
    for (const body of ['', 'null', '[]', {}, { ids: [] }, { all: false }, { ids: ['x'], all: true }, ...filters]) {
      for (const path of ['/letters/discard', '/letters/replay']) expect((await api.post(path, body)).status).toBe(400);
    }
    expect((await api.get(`/runs/${id}`)).json).toMatchObject({ revision: 1, openLetters: 1 });
  });

  it('bounds letter ids and listed inputs, and says so', async ({ site }) => {
    const { api } = await served(site);
    const [loss] = (await api.post('/runs', { pipeline: 'doubled', input: Array(1200).fill(-1) })).json.losses;
    expect([loss.count, loss.deadLetterIds.length, loss.deadLetterIdsLeftOut]).toEqual([1200, 1000, 200]);

    const input = { text: 'x'.repeat(50_000) };
    const { id } = (await api.post('/runs', { pipeline: 'single', input })).json;
    const [listed] = (await api.get(`/letters?run=${id}`)).json.items;
    expect(listed).toMatchObject({ inputLeftOut: true, inputPreview: `{"text":"${'x'.repeat(191)}` });
    expect(listed).not.toHaveProperty('input');
    expect((await api.get(`/letters/${listed.id}`)).json.input).toEqual(input);
  });
});

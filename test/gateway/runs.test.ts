import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { eventually, gatewayOn, served } from './served.ts';

onBothEngines('runs over HTTP', (it) => {
  it('answers with the outcome, also of a run that failed', async ({ site }) => {
    const { api } = await served(site);
    expect((await api.post('/runs', { pipeline: 'single', input: 4 })).json).toEqual({
      id: expect.any(String),
      status: 'succeeded',
      revision: 1,
      value: 8,
      losses: [],
    });
    for (const durable of [true, false]) {
      expect(await api.post('/runs', { pipeline: 'single', input: -4, durable })).toMatchObject({
        status: 200,
        json: { status: 'failed', revision: 1, failure: { path: 'single/double', code: 'NEGATIVE' } },
      });
    }
    const keyed = { pipeline: 'single', input: -4, params: { lenient: true }, key: 'k' };
    const first = (await api.post('/runs', keyed)).json;
    expect((await api.post('/runs', keyed)).json).toMatchObject({ id: first.id, value: -8 });
    expect((await api.post('/runs', { pipeline: 'gated', deadlineMs: 1 })).json.failure.kind).toBe('deadline');
  });

  it('keeps every digit of a large integer, and a key named __proto__', async ({ site }) => {
    const { api } = await served(site);
    const input = `{"id":12345678901234567890123,"__proto__":{"low":-9007199254740993}}`;
    expect((await api.post('/runs', `{"pipeline":"echo","input":${input}}`)).text).toContain(`"value":${input}`);
  });

  it('submits, lists, inspects and cancels from a process that runs nothing', async ({ site }) => {
    const { reached } = await served(site);
    const { api } = await gatewayOn(site, await site.client());
    await api.post('/runs', { pipeline: 'echo' });
    const { status, json } = await api.post('/runs', { pipeline: 'gated', wait: false });
    expect({ status, json }).toEqual({ status: 202, json: { id: expect.any(String) } });
    await reached();
    await eventually(async () =>
      expect((await api.get(`/runs/${json.id}`)).json.children).toMatchObject([{ path: 'gated/wait' }]),
    );
    expect((await api.post(`/runs/${json.id}/cancel`, '')).json).toEqual({ id: json.id, status: 'cancelled' });
    expect((await api.get(`/runs/${json.id}/result`)).json).toMatchObject({ status: 'cancelled' });

    await eventually(async () => {
      const first = (await api.get('/runs?limit=1&since=2020-01-01')).json;
      const second = (await api.get(`/runs?limit=1&cursor=${first.next}`)).json;
      expect([...first.items, ...second.items].map(({ pipeline }) => pipeline).sort()).toEqual(['echo', 'gated']);
      const mistyped = first.next.replace(/\.\d+\./, '.99999999999999.');
      expect((await api.get(`/runs?cursor=${mistyped}`)).status).toBe(200);
      expect((await api.get('/runs?status=cancelled')).json.items).toMatchObject([{ id: json.id }]);
    });
  });

  it('pauses a run, gives its rows so far without waiting, and resumes it', async ({ site }) => {
    const { api } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'echo', input: [1, 2], delayMs: 1500, wait: false })).json;
    expect((await api.post(`/runs/${id}/pause`, '')).json).toEqual({ id, status: 'paused' });
    expect((await api.get('/runs?status=paused')).json.items).toMatchObject([{ id }]);
    const partial = `/runs/${id}/result?partial=true`;
    expect((await api.get(partial)).json).toEqual({ id, status: 'paused', revision: 1, value: [] });
    expect((await api.get(`${partial}&value=false`)).status).toBe(400);
    expect((await api.post(`/runs/${id}/resume`, '')).status).toBe(200);
    await api.get(`/runs/${id}/result`);
    expect((await api.get(partial)).json).toEqual({ id, status: 'succeeded', revision: 1, value: [1, 2] });
    expect((await api.post('/runs/abc-0/resume', '')).status).toBe(404);
  });

  it('cancels the run of a caller that disconnects, unless it is durable', async ({ site }) => {
    const { api, reached, open } = await served(site);
    const leave = new AbortController();
    const call = (body: object) =>
      api.post('/runs', { pipeline: 'gated', ...body }, { signal: leave.signal }).catch(() => 'left');
    const durable = call({ key: 'k' });
    await reached(1);
    const online = call({ durable: false });
    const signal = await reached(2);
    leave.abort();
    expect(await Promise.all([durable, online])).toEqual(['left', 'left']);
    await eventually(() => expect(signal.aborted).toBe(true));
    open();
    expect((await api.post('/runs', { pipeline: 'gated', key: 'k' })).json).toMatchObject({ value: 'through' });
  });

  it('streams views and then an end', async ({ site }) => {
    const { api, open } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'gated', wait: false })).json;
    const { events, ended } = await api.watch(id);
    open();
    await ended;
    expect(events[0]?.data.status).toMatch(/pending|running/);
    expect(events.slice(-2)).toMatchObject([
      { event: 'view', data: { id, status: 'succeeded', children: [{ state: 'succeeded' }] } },
      { event: 'end', data: { id, status: 'succeeded', revision: 1 } },
    ]);
  });

  it('follows a run through its replay and the discarding of a letter', async ({ site }) => {
    const { api } = await served(site);
    const { id, losses } = (await api.post('/runs', { pipeline: 'doubled', input: [-1, -2] })).json;
    const { events, stop } = await api.watch(id, '?follow=true');
    await api.post('/letters/replay', { ids: [losses[0].deadLetterIds[0]], input: 1 });
    await eventually(() =>
      expect(events.at(-1)?.data).toMatchObject({ revision: 2, status: 'degraded', openLetters: 1 }),
    );
    await api.post('/letters/discard', { all: true });
    await eventually(() => expect(events.at(-1)?.data).toMatchObject({ openLetters: 0 }));
    expect(new Set(events.map(({ event }) => event))).toEqual(new Set(['view']));
    stop();
  });

  it('answers 404 for what is not there', async ({ site }) => {
    const { api } = await served(site);
    const answers = await Promise.all([
      ...['', '/result', '/timeline', '/watch'].map((rest) => api.get(`/runs/abc-0${rest}`)),
      ...['/runs/%00*.>', '/letters/abc-0.1', '/letters?run=abc-0', '/nothing'].map((path) => api.get(path)),
      api.post('/runs/abc-0/cancel'),
      api.post('/letters/replay', { ids: ['abc-0.1'] }),
      api.post('/nothing'),
      ...[{}, { wait: false }, { durable: false }].map((how) => api.post('/runs', { pipeline: 'eho', ...how })),
    ]);
    for (const answer of answers) expect(answer).toMatchObject({ status: 404, json: { error: { code: 'notFound' } } });
    expect(answers.at(-1)?.json.error.message).toContain('echo');
  });
});

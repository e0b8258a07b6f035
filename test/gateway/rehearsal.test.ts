import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { gatewayOn, served } from './served.ts';

onBothEngines('rehearsed and delayed runs over HTTP', (it) => {
  it('rehearses only on a server that was started to allow it', async ({ site }) => {
    const { api, runtime } = await served(site);
    const body = { pipeline: 'single', input: 4, faults: [{ path: 'double', fail: 'device' }] };
    for (const more of [{}, { wait: false }, { durable: false }]) {
      expect(await api.post('/runs', { ...body, ...more })).toMatchObject({
        status: 403,
        json: { error: { code: 'forbidden', message: expect.stringContaining('--allow-rehearsal') } },
      });
    }
    expect((await runtime.runs()).items).toEqual([]);

    const allowing = (await gatewayOn(site, runtime, { allowRehearsal: true })).api;
    expect((await allowing.post('/runs', body)).json.failure).toMatchObject({ kind: 'device', code: 'REHEARSED' });
    expect(await allowing.post('/runs', { ...body, faults: [{ path: 'duoble', slowMs: 1 }] })).toMatchObject({
      status: 400,
      json: { error: { message: expect.stringContaining('The nearest is: single/double.') } },
    });
  });

  it('delays a run', async ({ site }) => {
    const { api } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'echo', startAt: '2100-01-01T00:00Z', wait: false })).json;
    expect((await api.get(`/runs/${id}`)).json).toMatchObject({ status: 'pending', startAt: Date.UTC(2100, 0) });
    expect((await api.post('/runs', { pipeline: 'echo', input: 1, delayMs: 20 })).json.value).toBe(1);
    expect((await api.post('/runs', { pipeline: 'echo', delayMs: 20, durable: false })).status).toBe(400);
  });
});

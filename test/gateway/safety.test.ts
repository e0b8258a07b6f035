import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { eventually, gatewayOn, served } from './served.ts';

onBothEngines('the guards of the gateway', (it) => {
  it('refuses a foreign Host or Origin', async ({ site }) => {
    const { api } = await served(site, { allowHost: ['ops.example'] });
    const { host, port } = new URL(api.url);
    const statusWith = async (headers: Record<string, string>) => (await api.get('/workers', { headers })).status;
    for (const host of ['other.example', `localhost.other.example:${port}`, '127.0.0.1.other.example', 'a@localhost']) {
      expect(await statusWith({ host })).toBe(403);
    }
    for (const origin of ['http://other.example', 'null', 'http://127.0.0.1:1'])
      expect(await statusWith({ origin })).toBe(403);
    for (const host of [`localhost:${port}`, `[::1]:${port}`, 'ops.example'])
      expect(await statusWith({ host })).toBe(200);
    for (const origin of [`http://${host}`, 'https://ops.example']) expect(await statusWith({ origin })).toBe(200);
  });

  it('asks for the token on every route but health and the files', async ({ site }) => {
    const { api, dashboard } = await served(site, { token: 'sesame' });
    writeFileSync(join(dashboard, 'index.html'), '<p>Hello');
    const headers = { authorization: 'Bearer sesame' };
    const { paths } = (await api.get('/openapi.json', { headers })).json;
    for (const [path, operations] of Object.entries<object>(paths)) {
      for (const method of Object.keys(operations)) {
        const answer = await api.get(path.replace('{id}', 'abc-0'), { method });
        expect(answer).toMatchObject({ status: 401, headers: { 'www-authenticate': 'Bearer' } });
      }
    }
    for (const path of ['/metrics', '/%61pi/v1/workers']) expect((await api.send(path)).status).toBe(401);
    expect((await api.get('/workers', { headers: { authorization: 'Bearer sesam' } })).status).toBe(401);
    expect((await api.send('/metrics', { headers })).text).toContain('spillway_');
    for (const path of ['/healthz', '/readyz', '/']) expect((await api.send(path)).status).toBe(200);
  });

  it("serves the dashboard's files and no others, under a strict policy", async ({ site }) => {
    const { api, dashboard } = await served(site);
    writeFileSync(join(dashboard, 'index.html'), '<p>Hello');
    writeFileSync(join(site.dir, 'beside.txt'), 'private');
    const page = await api.send('/?from=bookmark');
    expect(page).toMatchObject({ text: '<p>Hello', headers: { 'x-content-type-options': 'nosniff' } });
    expect(page.headers['content-security-policy']).toMatch(
      /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/,
    );
    expect((await api.send('/', { headers: { 'if-none-match': `${page.headers.etag}` } })).status).toBe(304);
    for (const path of ['/../beside.txt', '/%2e%2e/beside.txt', '/..%2fbeside.txt', '/%00']) {
      expect((await api.send(path)).status).toBe(404);
    }
    expect(await api.send('/%zz')).toMatchObject({ status: 400, json: { error: { code: 'invalid' } } });
  });

  it('names the cause and the field of a bad request', async ({ site }) => {
    const { api } = await served(site, { maxBodyBytes: 100_000 });
    const run = (fields: string) => api.post('/runs', `{"pipeline":"echo",${fields}}`);
    const nested = (depth: number, inner = '') => `"input":${'['.repeat(depth)}${inner}${']'.repeat(depth)}`;
    const cases = [
      [api.post('/runs', {}), 400, /pipeline is missing/],
      [api.post('/runs', '{"pipeline":'), 400, /not JSON/],
      [api.post('/runs', '7'), 400, /The body must be Object/],
      [api.post('/runs', Buffer.from('{"pipeline":"\xe9"}', 'latin1')), 400, /not UTF-8/],
      [run('"durible":false'), 400, /durible is not known/],
      [run('"wait":"no"'), 400, /wait must be boolean, not "no"/],
      [run(`"key":"${'k'.repeat(10_001)}"`), 400, /key is over 10000 characters/],
      [run('"deadlineMs":-1'), 400, /deadlineMs must be >=0/],
      [run('"params":{"id":12345678901234567890}'), 400, /params.id must be text/],
      [run('"params":["a"]'), 400, /params must be an object/],
      [run('"params":{"prototype":"b"}'), 400, /params cannot have one called/],
      [run('"wait":false,"durable":false'), 400, /wait cannot be false/],
      [run('"key":"k","durable":false'), 400, /key needs a stored run/],
      [run(nested(300)), 400, /nested/],
      [run(nested(40_000, '12345678901234567890')), 400, /nested/],
      [run(`"input":${'9'.repeat(1001)}`), 400, /a number of over 1000 digits/],
      [run(nested(200, `"${'x'.repeat(99_000)}"`)), 413, /over 2097152 values/],
      [run(`"input":"${'x'.repeat(100_000)}"`), 413, /over 100000 bytes/],
      [
        api.post('/runs', '{}', { headers: { 'content-type': 'text/plain' } }),
        415,
        /'text\/plain'. Send application\/json/,
      ],
      [api.get('/runs/abc-0/cancel', { method: 'POST' }), 415, /Content-Type is missing/],
      [api.get('/runs?limit=1001'), 400, /limit must be a whole number from 1 to 1000/],
      [api.get('/runs?status=done'), 400, /status must be .*"degraded"/],
      [api.get('/runs?since=yesterday'), 400, /since must be epoch milliseconds/],
      [api.get('/runs?since=2025-02-31'), 400, /since must be epoch milliseconds/],
      [api.get('/runs?cursor=x'), 400, /not a cursor/],
      [api.get('/workers?pool=a'), 400, /pool is not known/],
      [api.get(`/runs?pipeline=${'x'.repeat(20_000)}`), 413, /URL and headers/],
    ] as const;
    for (const [answer, status, message] of cases) {
      expect(await answer).toMatchObject({ status, json: { error: { message: expect.stringMatching(message) } } });
    }
    expect(site.logged('error')).toEqual([]);
  });

  it('answers 413 to a caller that is still sending', async ({ site }) => {
    const { api } = await served(site);
    const body = JSON.stringify({ pipeline: 'echo', input: 'x'.repeat(30_000_000) });
    const headers = { 'content-type': 'application/json' };
    expect((await fetch(`${api.url}/api/v1/runs`, { method: 'POST', headers, body })).status).toBe(413);
  });

  it('sheds runs and streams past their limits, and still answers an operator', async ({ site }) => {
    const { api, reached, open } = await served(site, { maxRequests: 1, maxStreams: 1 });
    const { id } = (await api.post('/runs', { pipeline: 'echo' })).json;
    const waiting = api.post('/runs', { pipeline: 'gated' });
    await reached();
    const stream = await api.watch(id, '?follow=true');
    const shed = { status: 429, headers: { 'retry-after': '1' }, json: { error: { code: 'overloaded' } } };
    expect(await api.post('/runs', { pipeline: 'echo' })).toMatchObject(shed);
    expect(await api.get(`/runs/${id}/watch`)).toMatchObject(shed);
    expect((await api.get('/runs')).status).toBe(200);
    stream.stop();
    open();
    await waiting;
    await eventually(async () => expect((await api.get(`/runs/${id}/watch`)).status).toBe(200));
    expect((await api.post('/runs', { pipeline: 'echo' })).status).toBe(200);
  });

  it('frees the places of pipelined requests whose connection drops', async ({ site }) => {
    const { api, reached, open } = await served(site, { maxRequests: 2 });
    const body = '{"pipeline":"gated","durable":false}';
    const head = `POST /api/v1/runs HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json`;
    const socket = connect(Number(new URL(api.url).port), '127.0.0.1');
    socket.write(`${head}\r\ncontent-length: ${body.length}\r\n\r\n${body}`.repeat(2));
    const signals = [await reached(1), await reached(2)];
    socket.destroy();
    await eventually(() => expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]));
    const again = signals.map(() => api.post('/runs', body));
    await reached(4);
    open();
    await Promise.all(again);
  });

  it('answers 503 when the store is full', async ({ site }) => {
    const { gated } = await served(site);
    const { api } = await gatewayOn(site, await site.open({ maxBytes: 10_000_000 }));
    const submit = () =>
      api.post('/runs', { pipeline: gated.name, input: randomBytes(300_000).toString('base64'), wait: false });
    let answer = await submit();
    for (let tries = 0; tries < 100 && answer.status === 202; tries++) answer = await submit();
    expect(answer).toMatchObject({
      status: 503,
      headers: { 'retry-after': '60' },
      json: { error: { code: 'storeFull' } },
    });
  });

  it('keeps the stack of a 500 from the caller, and the payload from the log', async ({ site }) => {
    const { api, runtime } = await served(site);
    vi.spyOn(runtime, 'run').mockRejectedValue(new TypeError('Cannot read secret\n    at secret'));
    const { status, text } = await api.post('/runs', { pipeline: 'echo', input: 'secret' });
    expect(status).toBe(500);
    expect(text).not.toMatch(/secret|\.ts/);
    expect(site.logged('error')).toEqual([expect.stringMatching(/route: '\/api\/v1\/runs'.*TypeError.*safety\.test/)]);
    expect(site.logged('error').join()).not.toContain('secret');
  });

  it('drains: turns unready, ends streams, finishes requests, and tells the rest to try again', async ({ site }) => {
    const { api, gateway, reached, open } = await served(site);
    const { id } = (await api.post('/runs', { pipeline: 'echo' })).json;
    const stream = await api.watch(id, '?follow=true');
    const waiting = api.post('/runs', { pipeline: 'gated' });
    await reached();
    const drained = gateway.drain(60_000);
    await stream.ended;
    expect([(await api.send('/readyz')).status, (await api.send('/healthz')).status]).toEqual([503, 200]);
    expect(await api.get('/runs')).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
    open();
    await drained;
    expect((await waiting).json.value).toBe('through');
  });
});

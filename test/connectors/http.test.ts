import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { fetchJson, httpLookup } from 'spillway/connectors';
import { expect, it, onTestFinished } from 'vitest';

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const echo: RequestListener = (request, response) => {
  const { method, url, headers } = request;
  void text(request).then((body) => response.end(JSON.stringify({ method, url, headers, body })));
};

it('posts JSON, with headers and the credentials of the URL', async () => {
  const url = (await serve(echo)).replace('//', '//ann:p%40ss@');
  expect(await fetchJson(url, { json: { id: 2n ** 60n }, headers: { 'X-Key': 'k' } })).toMatchObject({
    method: 'POST',
    headers: { 'content-type': 'application/json', 'x-key': 'k', authorization: 'Basic YW5uOnBAc3M=' },
    body: '{"id":1152921504606846976}',
  });
});

it('keeps large integers, gives null for no content, and refuses what is not JSON', async () => {
  expect(await fetchJson(await serve((_, response) => response.end('[9007199254740993]')))).toEqual([
    9007199254740993n,
  ]);
  expect(await fetchJson(await serve((_, response) => response.writeHead(204).end()))).toBe(null);
  await expect(fetchJson(await serve((_, response) => response.end('<html>')))).rejects.toMatchObject({
    kind: 'invalidData',
  });
});

it.each([
  [400, 'invalidData'],
  [401, 'permissionDenied'],
  [404, 'notFound'],
  [408, 'timeout'],
  [429, 'network'],
  [503, 'network'],
])('turns status %i into %s, with the wait that was asked for', async (status, kind) => {
  const url = await serve((_, response) => response.writeHead(status, { 'retry-after': '2' }).end());
  await expect(fetchJson(url)).rejects.toMatchObject({
    name: 'PipelineError',
    kind,
    code: `HTTP_${status}`,
    retryAfterMs: 2000,
  });
});

it('fails as network when the connection is cut, before or during the answer', async () => {
  const before = await serve((request) => request.socket.destroy());
  const during = await serve((_, response) => response.write('[1,', () => response.destroy()));
  for (const url of [before, during]) await expect(fetchJson(url)).rejects.toMatchObject({ kind: 'network' });
});

it("rejects with the signal's reason", async () => {
  const controller = new AbortController();
  const reason = new Error('cancelled');
  const url = await serve(() => controller.abort(reason));
  await expect(httpLookup((key) => `${url}/${key}`)('a', controller)).rejects.toBe(reason);
});

it('keeps secrets out of errors', async () => {
  const url = await serve((request, response) => response.writeHead(500).end(request.url));
  for (const request of [
    () => fetchJson(`${url.replace('//', '//ann:hunter2@')}/hunter2?token=hunter2`),
    () => fetchJson('not a url?token=hunter2'),
    () => fetchJson(url, { headers: { authorization: 'hunter2\nx' } }),
  ]) {
    const error = await request().catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ name: 'PipelineError' });
    expect(inspect(error)).not.toContain('hunter2');
  }
});

it('takes 404, and no other status, as no match', async () => {
  const url = await serve((request, response) => response.writeHead(Number(request.url?.slice(1))).end('{"a":1}'));
  const lookup = httpLookup((key) => `${url}/${key}`);
  expect([await lookup(200), await lookup(404)]).toEqual([{ a: 1 }, null]);
  await expect(lookup(500)).rejects.toMatchObject({ kind: 'network' });
});

it("keeps a key from changing the URL's structure", async () => {
  const url = await serve(echo);
  const byPath = httpLookup((key) => `${url}/users/${key}/profile`);
  expect(await byPath('../a?b#c')).toMatchObject({ url: '/users/..%2Fa%3Fb%23c/profile' });
  for (const key of ['', '.', '..']) await expect(byPath(key)).rejects.toMatchObject({ code: 'INVALID_KEY' });
  expect(await httpLookup((key) => `${url}/users?q=${key}`)('..')).toMatchObject({ url: '/users?q=..' });
  const byPort = httpLookup((key) => `http://127.0.0.1:${key}/`);
  await expect(byPort(new URL(url).port)).rejects.toMatchObject({ code: 'INVALID_KEY' });
});

import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { inspect } from 'node:util';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { fetchJson, httpLookup } from 'spillway/connectors';
import { callService } from 'spillway/sql';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { echo, serve, useGlobalAgent } from '../support/http-server.ts';

function answering(status: number, headers: Record<string, string>, body?: string | Buffer): Promise<string> {
  return serve((_, response) => response.writeHead(status, headers).end(body));
}

function messageOf(call: Promise<unknown>): Promise<string> {
  return call.then(
    () => 'no failure',
    (error: Error) => error.message.replace(/http:\/\/127\.0\.0\.1:\d+/g, 'ORIGIN'),
  );
}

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

it("takes a web page's 404 for a wrong URL, unless it is told that such a page means no match", async () => {
  const url = await answering(404, { 'content-type': 'text/html; charset=utf-8' }, '<h1>No such route</h1>');
  await expect(httpLookup((key) => `${url}/${key}`)(1)).rejects.toMatchObject({
    kind: 'notFound',
    code: 'HTTP_404',
    message: expect.stringMatching(/No such route.*allowHtml404/),
  });
  expect(await httpLookup((key) => `${url}/${key}`, { allowHtml404: true })(1)).toBe(null);
});

it('goes through a global fetch that a test has replaced', async () => {
  const url = await serve(echo);
  vi.stubGlobal('fetch', async () => Response.json({ isStub: true }));
  onTestFinished(() => void vi.unstubAllGlobals());
  expect(await fetchJson(url)).toEqual({ isStub: true });
});

describe('a redirect', () => {
  /** Answers `/301` with that status, and so on, and any other path with the request. */
  async function redirecting(location: string): Promise<{ url: string; seen: string[] }> {
    const seen: string[] = [];
    const url = await serve((request, response) => {
      seen.push(`${request.method} ${request.url}`);
      const status = Number(request.url?.slice(1));
      if (status) response.writeHead(status, { location }).end();
      else echo(request, response);
    });
    return { url, seen };
  }
  const headers = { 'x-api-key': 'key' };

  it.each([301, 302])('fails a POST that meets %i, which may not have been saved', async (status) => {
    const { url, seen } = await redirecting('/orders/');
    await expect(fetchJson(`${url}/${status}`, { json: 1 })).rejects.toMatchObject({
      kind: 'logic',
      code: 'REDIRECT_REFUSED',
    });
    await expect(callService(`${url}/${status}`, [{ id: 1 }])).rejects.toMatchObject({ code: 'REDIRECT_REFUSED' });
    expect(seen).toEqual([`POST /${status}`, `POST /${status}`]);
  });

  it.each([
    ['GET', 301, 'GET', ''],
    ['PUT', 301, 'PUT', '1'],
    ['POST', 307, 'POST', '1'],
    ['POST', 308, 'POST', '1'],
    ['POST', 303, 'GET', ''],
  ])('within the origin takes a %s through %i as a %s, with its headers', async (first, status, method, body) => {
    const { url } = await redirecting('/new');
    const json = first === 'GET' ? undefined : 1;
    expect(await fetchJson(`${url}/${status}`, { method: first, json, headers })).toMatchObject({
      method,
      url: '/new',
      headers,
      body,
    });
  });

  it.each([
    ['GET', 302],
    ['POST', 303],
  ])("to another origin takes none of a %s's headers through %i", async (method, status) => {
    const { url } = await redirecting(await serve(echo));
    const request = { method, headers: { 'x-api-key': 'hunter2', accept: 'hunter2' } };
    const seen = await fetchJson(`${url.replace('//', '//ann:pw@')}/${status}`, request);
    expect(seen).toMatchObject({ method: 'GET', headers: { accept: 'application/json' } });
    expect(JSON.stringify(seen)).not.toMatch(/hunter2|authorization/);
  });

  it.each([301, 307, 308])('to another origin takes no body through %i', async (status) => {
    const other = await redirecting('/');
    const { url } = await redirecting(other.url);
    await expect(fetchJson(`${url}/${status}`, { method: 'PUT', json: 1 })).rejects.toMatchObject({
      code: 'REDIRECT_REFUSED',
      message: expect.stringContaining(other.url),
    });
    expect(other.seen).toEqual([]);
  });

  it('to another origin, which then misses the headers, is not taken for no match', async () => {
    const { url } = await redirecting(await answering(404, {}));
    expect(await messageOf(httpLookup((key) => `${url}/${key}`, { headers })(302))).toBe(
      'GET ORIGIN (redirected to ORIGIN, without your headers) answered with status 404.',
    );
    expect(await httpLookup((key) => `${url}/${key}`)(302)).toBe(null);
  });

  it('reads a location in UTF-8', async () => {
    const { url } = await redirecting(Buffer.from('/Zoë').toString('latin1'));
    expect(await fetchJson(`${url}/301`)).toMatchObject({ url: '/Zo%C3%AB' });
  });

  it.each(['/302', 'data:application/json,"hunter2"', 'http://[hunter2'])('to %s fails', async (location) => {
    const { url } = await redirecting(location);
    const error = await fetchJson(`${url}/302`).catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ kind: 'unknown' });
    expect(inspect(error)).not.toContain('hunter2');
  });
});

// These shorten the limits of `fetch`, which are 300 s for an answer and 10 s for a connection.
describe('the time limits of fetch', () => {
  it('cut neither a late answer nor a slow one', async () => {
    useGlobalAgent({ headersTimeout: 1, bodyTimeout: 1 });
    const late = await serve((_, response) => void setTimeout(() => response.end('[1]'), 1600));
    const slow = await serve((_, response) => response.write('[', () => setTimeout(() => response.end('2]'), 1600)));
    expect(await Promise.all([fetchJson(late), fetchJson(slow)])).toEqual([[1], [2]]);
  });

  it('do not end the wait for a server that is slow to take a connection', async () => {
    useGlobalAgent({ connectTimeout: 1 });
    const controller = new AbortController();
    let connections = 0;
    const server = createServer((socket) => {
      onTestFinished(() => void socket.destroy());
      if (++connections === 2) controller.abort('still waiting');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    await expect(fetchJson(url, controller)).rejects.toBe('still waiting');
  });
});

describe("an answer's body", () => {
  const inCharset = (charset: string, bytes: Buffer) =>
    answering(200, { 'content-type': `application/json${charset && `; charset=${charset}`}` }, bytes);

  it.each([
    ['iso-8859-1', Buffer.from('"Zo\xeb"', 'latin1'), 'Zoë'],
    ['"Windows-1252"', Buffer.from('"\x805"', 'latin1'), '€5'],
    ['shift_jis', Buffer.from('"\x8e\x9a"', 'latin1'), '字'],
    ['utf-16', Buffer.from('\ufeff"Zoë"', 'utf16le'), 'Zoë'],
    ['utf-16', Buffer.from('\ufeff"Zoë"', 'utf16le').swap16(), 'Zoë'],
    ['', Buffer.from('\ufeff"Zoë"'), 'Zoë'],
  ])('is read in the charset %s', async (charset, bytes, text) => {
    expect(await fetchJson(await inCharset(charset, bytes))).toBe(text);
  });

  it('is read as UTF-8 when that is what a server has labelled Latin-1', async () => {
    expect(await fetchJson(await inCharset('iso-8859-1', Buffer.from('"Zoë"')))).toBe('Zoë');
  });

  it.each(['', 'utf-8', 'us-ascii', 'shift_jis', 'klingon'])('is refused if it is not valid %s', async (charset) => {
    await expect(fetchJson(await inCharset(charset, Buffer.from('"Zo\xeb"', 'latin1')))).rejects.toMatchObject({
      kind: 'invalidData',
      code: 'INVALID_TEXT',
    });
  });

  it.each([
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
  ])('is unpacked from %s, and counts as unpacked against maxBytes', async (encoding, compress) => {
    const url = await answering(200, { 'content-encoding': encoding }, compress(`${' '.repeat(9999)}1`));
    expect(await fetchJson(url, { maxBytes: 10_000 })).toBe(1);
    await expect(fetchJson(url, { maxBytes: 9999 })).rejects.toMatchObject({ code: 'ANSWER_TOO_LARGE' });
  });

  it('is refused past 128 MiB by default', async () => {
    const mebibyte = gzipSync(Buffer.alloc(2 ** 20, ' '));
    const url = await answering(200, { 'content-encoding': 'gzip' }, Buffer.concat(Array(129).fill(mebibyte)));
    await expect(fetchJson(url)).rejects.toMatchObject({ kind: 'invalidData', code: 'ANSWER_TOO_LARGE' });
  });
});

describe("a refusal's reason", () => {
  const start = 'GET ORIGIN answered with status 400';

  it.each([
    ['application/json', '{\n "error": "no size \\u00e9"\n}', ': { "error": "no size é" }'],
    ['text/html', '<style>p {}</style><h1>Bad</h1>\n<p>no size</p>', ': Bad no size'],
    ['text/plain', 'no\r\n\x1b[2Jsize <b>', ': no [2Jsize <b>'],
    ['text/plain', 'x'.repeat(1e6), `: ${'x'.repeat(500)}…`],
    ['text/plain', Buffer.from('no Zo\xeb', 'latin1'), ': no Zo\ufffd'],
    ['image/png', Buffer.from([0x89, 0, 0xff]), '.'],
  ])('is one short line, from %s', async (type, body, reason) => {
    expect(await messageOf(fetchJson(await answering(400, { 'content-type': type }, body)))).toBe(start + reason);
  });

  it('is not waited for when it does not end', async () => {
    const url = await serve((_, response) => response.writeHead(400).write('no size'));
    expect(await messageOf(fetchJson(url))).toBe(`${start}: no size`);
  });

  it.each([
    ['a header', '/', { 'x-key': 'hunter2' }, 'bad key hunter2', 'bad key [redacted]'],
    ['a token', '/', { authorization: 'Bearer hunter2' }, 'bad Bearer hunter2', 'bad Bearer [redacted]'],
    ['a cookie', '/', { cookie: 'a=b; id=hunter2' }, 'no session hunter2', 'no session [redacted]'],
    ['an escaped key', '/', { 'x-key': 'hunter2/hunter3' }, 'hunter2&#47;hunter3', '[redacted]&#47;[redacted]'],
    ['a query value', '/?key=a%20b%2Bc', {}, 'a b+c or a%20b%2Bc', '[redacted] or [redacted]'],
    ['a token in a path', '/orders/bot1:hunter2', {}, 'no orders for bot1:hunter2', 'no orders for [redacted]'],
    ['a basic login', '/', { authorization: 'Basic YW5uOnBAc3M=' }, 'p@ss is wrong', '[redacted] is wrong'],
  ])('does not repeat %s', async (_, path, headers, body, reason) => {
    const url = await answering(400, {}, body);
    expect(await messageOf(fetchJson(url + path, { headers }))).toBe(`${start}: ${reason}`);
  });

  it('keeps the ordinary values that it repeats from the request', async () => {
    const reason = 'film 12345 has no price in EURO on 2024-13-01 for en-US';
    const url = `${await answering(400, {}, reason)}/films/12345?currency=EURO&on=2024-13-01&show=price`;
    expect(await messageOf(fetchJson(url, { headers: { 'accept-language': 'en-US' } }))).toBe(`${start}: ${reason}`);
  });

  it('does not repeat a password from the body, nor a credential that the request never had', async () => {
    const url = await answering(422, {}, '{"name":"Annika","input":"hunter","dsn":"pg://app:s3cret@db"}');
    expect(await messageOf(fetchJson(url, { json: { name: 'Annika', login: { password: 'hunter' } } }))).toBe(
      'POST ORIGIN answered with status 422: {"name":"Annika","input":"[redacted]","dsn":"pg://[redacted]@db"}',
    );
  });
});

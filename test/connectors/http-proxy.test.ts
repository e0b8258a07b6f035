import { createServer } from 'node:http';
import { fetchJson } from 'spillway/connectors';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { echo, serve, useGlobalAgent } from '../support/http-server.ts';
import { startProcess } from '../support/processes.ts';

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  // A request that takes no proxy finds every name on loopback.
  useGlobalAgent({ connect: { lookup: (_, __, found) => found(null, [{ address: '127.0.0.1', family: 4 }]) } });
});
afterEach(() => void vi.unstubAllEnvs());

async function serveFilms(): Promise<string> {
  return (await serve((_, response) => response.end('"direct"'))).replace('127.0.0.1', 'films.test');
}

it.each(['http_proxy', 'HTTP_PROXY'])("sends a request to the proxy in %s, with the proxy's login", async (name) => {
  const url = await serveFilms();
  vi.stubEnv(name, (await serve(echo)).replace('//', '//ann:p%40ss@'));
  expect(await fetchJson(`${url}/a`, { json: 1 })).toMatchObject({
    method: 'POST',
    url: `${url}/a`,
    headers: { host: new URL(url).host, 'proxy-authorization': 'Basic YW5uOnBAc3M=' },
    body: '1',
  });
});

it.each([
  ['https_proxy', 407, 'permissionDenied'],
  ['HTTPS_PROXY', 502, 'network'],
])('asks the proxy in %s for a tunnel, and names it when it answers %i', async (name, status, kind) => {
  const url = (await serveFilms()).replace('http', 'https');
  const tunnels: unknown[] = [];
  const proxy = await serve(
    createServer().on('connect', (request, socket) => {
      tunnels.push(request.url);
      socket.end(`HTTP/1.1 ${status} No\r\n\r\n`);
    }),
  );
  vi.stubEnv(name, proxy.replace('//', '//ann:hunter2@'));
  await expect(fetchJson(url)).rejects.toMatchObject({
    kind,
    message: `GET ${url} (through the proxy ${proxy}) failed: the proxy answered with status ${status}.`,
  });
  expect(tunnels).toEqual([new URL(url).host]);
});

it('fails as permissionDenied when the proxy refuses a plain request', async () => {
  vi.stubEnv('HTTP_PROXY', await serve((_, response) => response.writeHead(407).end('log in')));
  await expect(fetchJson(await serveFilms())).rejects.toMatchObject({ kind: 'permissionDenied', code: 'HTTP_407' });
});

it('takes no proxy to loopback or to a host in NO_PROXY, and chooses again after a redirect', async () => {
  const films = await serveFilms();
  const local = await serve((_, response) => response.writeHead(302, { location: films }).end());
  vi.stubEnv('HTTP_PROXY', await serve((_, response) => response.end('"proxied"')));
  expect(await fetchJson(local)).toBe('proxied');
  vi.stubEnv('NO_PROXY', 'films.test');
  expect(await fetchJson(local)).toBe('direct');
});

it('loads undici only for a proxy, and leaves the dispatcher of other requests as it was', async () => {
  const proxy = await serve(echo);
  const script = `
    import dns from 'node:dns';
    import { createRequire } from 'node:module';
    import { fetchJson } from 'spillway/connectors';
    dns.lookup = (name, options, found) => found(new Error('The proxy was not used.'));
    const require = createRequire(import.meta.url);
    const dispatcher = () => globalThis[Symbol.for('undici.globalDispatcher.1')];
    await fetchJson('${proxy}');
    const before = dispatcher();
    console.log(require.resolve('undici') in require.cache);
    await fetchJson('http://films.test');
    console.log(require.resolve('undici') in require.cache, dispatcher() === before);`;
  const { ended } = startProcess(process.execPath, ['--input-type=module', '-e', script], {
    env: { HTTP_PROXY: proxy },
  });
  expect(await ended).toMatchObject({ status: 0, stdout: 'false\ntrue true\n' });
});

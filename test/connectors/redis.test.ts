import { once } from 'node:events';
import { connect, createServer as createTcpServer, type AddressInfo } from 'node:net';
import { pipeline as pipe } from 'node:stream';
import { createServer } from 'node:tls';
import { inspect } from 'node:util';
import { createClient } from '@redis/client';
import { pipeline, type Ref } from 'spillway';
import { redisLookup, type RedisLookupOptions } from 'spillway/connectors';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Site } from '../support/harness.ts';
import { startProcess } from '../support/processes.ts';
import { startRedis, type RedisServer } from '../support/redis-server.ts';

// The first start may have to fetch the server.
beforeAll(async () => (await startRedis()).stop(), 240_000);

async function serve(password?: string): Promise<RedisServer> {
  const server = await startRedis({ password });
  onTestFinished(() => server.stop());
  return server;
}

async function command(url: string, ...words: string[]): Promise<string> {
  const client = await createClient({ url, RESP: 2 }).connect();
  return client.sendCommand<string>(words).finally(() => client.destroy());
}

function lookupOn(options: RedisLookupOptions) {
  const lookup = redisLookup(options);
  onTestFinished(() => lookup.close());
  return lookup;
}

it('loads the client when a lookup is made, so that the first request does not wait for that', async () => {
  const { url } = await serve();
  const script = `
    import { createRequire } from 'node:module';
    import { redisLookup } from 'spillway/connectors';
    const require = createRequire(import.meta.url);
    const report = () => console.log(require.resolve('@redis/client') in require.cache);
    report();
    redisLookup({ url: '${url}' });
    process.on('exit', report);`;
  const { ended } = startProcess(process.execPath, ['--input-type=module', '-e', script]);
  expect(await ended).toMatchObject({ status: 0, stdout: 'false\ntrue\n' });
});

it('finds a batch with one MGET, under the keys as they were given', async () => {
  const { url } = await serve();
  await command(url, 'MSET', 'u:1', '{"id":9007199254740993}', 'u:b', '[{"n":1}]', 'u:c', 'null');
  expect(await lookupOn({ url, prefix: 'u:' }).getMany([1, 'b', 'c', 'd'])).toEqual(
    new Map<unknown, unknown>([
      [1, { id: 9007199254740993n }],
      ['b', [{ n: 1 }]],
    ]),
  );
  expect(await command(url, 'INFO', 'commandstats')).toContain('cmdstat_mget:calls=1,');
});

it('names the key of a value that is not JSON, and refuses an object as a key', async () => {
  const { url } = await serve();
  await command(url, 'SET', 'bad', '{oops');
  const lookup = lookupOn({ url });
  await expect(lookup.getMany(['bad'])).rejects.toMatchObject({
    kind: 'invalidData',
    message: expect.stringContaining('"bad"'),
  });
  await expect(lookup.getMany([{}])).rejects.toMatchObject({ kind: 'invalidData', code: 'INVALID_KEY' });
});

it('fails as network in an outage, and recovers', async () => {
  const server = await serve();
  const lookup = lookupOn({ url: server.url });
  await lookup.getMany(['a']);
  await server.stop();
  for (const _ of [1, 2]) await expect(lookup.getMany(['a'])).rejects.toMatchObject({ kind: 'network' });
  await server.restart();
  await command(server.url, 'SET', 'a', '1');
  expect(await lookup.getMany(['a'])).toEqual(new Map([['a', 1]]));
});

it('gives up on a server that hangs, connected or connecting, and recovers', async () => {
  const server = await serve();
  const lookup = lookupOn({ url: server.url, timeoutMs: 700 });
  await lookup.getMany(['a']);
  await server.pause();
  const noAnswer = { kind: 'network', message: expect.stringContaining('no answer in 700 ms') };
  await Promise.all(
    [lookup, lookupOn({ url: server.url, timeoutMs: 700 })].map((each) =>
      expect(each.getMany(['a'])).rejects.toMatchObject(noAnswer),
    ),
  );
  await server.resume();
  expect(await lookup.getMany(['a'])).toEqual(new Map());
});

it('stops waiting when its signal aborts, without failing other lookups', async () => {
  const server = await serve();
  const lookup = lookupOn({ url: server.url });
  await server.pause();
  const controller = new AbortController();
  const [stopped, other] = [lookup.getMany(['a'], controller), lookup.getMany(['a'])];
  controller.abort('cancelled');
  await expect(stopped).rejects.toBe('cancelled');
  await server.resume();
  expect(await other).toEqual(new Map());
});

it('finishes lookups in flight when it closes, and connects again afterwards', async () => {
  const { url } = await serve();
  const lookup = lookupOn({ url });
  expect((await Promise.all([lookup.getMany(['a']), lookup.close()]))[0]).toEqual(new Map());
  await expect.poll(() => command(url, 'INFO', 'clients')).toContain('connected_clients:1\r');
  expect(await lookup.getMany(['a'])).toEqual(new Map());
});

it('reports wrong or missing credentials without the password', async () => {
  const { url } = await serve('right/pass');
  for (const login of [':wrong-pass@', 'nobody:wrong-pass@', '']) {
    const error: unknown = await lookupOn({ url: url.replace('//', `//${login}`) })
      .getMany(['a'])
      .catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ kind: 'permissionDenied' });
    expect(inspect(error)).not.toContain('wrong-pass');
  }
  expect(await lookupOn({ url: url.replace('//', '//:right%2Fpass@') }).getMany(['a'])).toEqual(new Map());
  expect(() => redisLookup({ url: url.replace('//', '//:right/pass@') })).toThrow(/^(?!.*right).*Percent-encode/);
});

it('names the host in a TLS handshake', async () => {
  const names: string[] = [];
  const server = createServer({
    SNICallback(name, answer) {
      names.push(name);
      answer(new Error('no certificate'));
    },
  });
  await once(server.listen(0, 'localhost'), 'listening');
  onTestFinished(() => void server.close());
  const lookup = lookupOn({ url: `rediss://localhost:${(server.address() as AddressInfo).port}` });
  await expect(lookup.getMany(['a'])).rejects.toMatchObject({ kind: 'network' });
  expect(names).toEqual(['localhost']);
});

it('refuses a lifetime or a length that is not a count, before it writes', async () => {
  const { url } = await serve();
  const lookup = lookupOn({ url, list: true });
  await lookup.putMany([['a', 1]]);
  for (const options of [{ ttlSeconds: 1.5 }, { ttlSeconds: -1 }, { keepLast: 0 }, { keepLast: -1 }]) {
    await expect(lookup.putMany([['a', 2]], options)).rejects.toThrow('Give a whole number from 1');
  }
  expect(await lookup.getMany(['a'])).toEqual(new Map([['a', [1]]]));
});

it('serves a join, in which a damaged value is one dead letter that a replay heals', async () => {
  const { url } = await serve();
  await command(url, 'MSET', 'film:1', '{"genre":"Drama"}', 'film:2', '{"genre":', 'film:3', '{"genre":"Horror"}');
  const genres = pipeline('genres', (flow, views: Ref<{ film: number }[]>) =>
    flow.join('genre', views, redisLookup<{ genre: string }>({ url, prefix: 'film:' }), { on: 'film', type: 'left' }),
  );
  const site = new Site();
  onTestFinished(() => site.close());
  const runtime = await site.worker([genres]);

  const { id, value } = await runtime.run(genres, [{ film: 1 }, { film: 2 }, { film: 3 }, { film: 4 }]);

  expect(value.map(({ genre }) => genre)).toEqual(['Drama', null, 'Horror', null]);
  expect(await site.letters()).toMatchObject([{ input: 2, failure: { kind: 'invalidData' } }]);
  await command(url, 'SET', 'film:2', '{"genre":"Comedy"}');
  expect(await runtime.deadLetters.replay({ run: id })).toMatchObject([
    { status: 'succeeded', value: [{ genre: 'Drama' }, { genre: 'Comedy' }, { genre: 'Horror' }, { genre: null }] },
  ]);
});

it('does not blame the server for the time in which the thread was blocked', async () => {
  const { url } = await serve();
  await command(url, 'SET', 'a', '1');
  const lookup = lookupOn({ url, timeoutMs: 700 });
  for (const _ of ['connecting', 'connected']) {
    const found = lookup.getMany(['a']);
    await new Promise(setImmediate);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800);
    expect(await found).toEqual(new Map([['a', 1]]));
  }
});

/** An address that leads each new connection to the present primary, as a DNS name does. */
async function inFrontOf(primary: () => RedisServer): Promise<string> {
  const front = createTcpServer((socket) => pipe(socket, connect(primary().port, '127.0.0.1'), socket, () => {}));
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void front.close());
  return `redis://127.0.0.1:${(front.address() as AddressInfo).port}`;
}

it.each([
  ['a row', false, undefined, 2],
  ['a list', true, undefined, [2]],
  ['a list with an idempotency key', true, 'k', [2]],
])('writes %s to the new primary after a failover, and leaves the old one', async (_, list, idempotencyKey, row) => {
  const [old, promoted] = await Promise.all([serve(), serve()]);
  let primary = old;
  const lookup = lookupOn({ url: await inFrontOf(() => primary), list });
  await lookup.putMany([['a', 1]]);
  await command(old.url, 'REPLICAOF', '127.0.0.1', String(promoted.port));
  primary = promoted;

  await lookup.putMany([['a', 2]], { idempotencyKey });

  expect(await lookupOn({ url: promoted.url, list }).getMany(['a'])).toEqual(new Map([['a', row]]));
  await expect.poll(() => command(old.url, 'INFO', 'clients')).toContain('connected_clients:1\r');
});

it.each([
  ['NOREPLICAS', 'min-replicas-to-write'],
  ['OOM', 'maxmemory'],
])('leaves a server that answers %s for the one that its address now leads to', async (code, setting) => {
  const [old, promoted] = await Promise.all([serve(), serve()]);
  let primary = old;
  const lookup = lookupOn({ url: await inFrontOf(() => primary) });
  await command(old.url, 'CONFIG', 'SET', setting, '1');
  await expect(lookup.putMany([['a', 1]])).rejects.toMatchObject({ kind: 'network', code });
  await lookup.getMany(['a']);
  primary = promoted;

  await lookup.putMany([['a', 2]]);

  expect(await command(promoted.url, 'GET', 'a')).toBe('2');
});

it.each([
  [false, 'the key "u:1" holds a hash, not a string'],
  [true, 'the key "u:1" holds a hash, not a list'],
])('names a key of the wrong type, and writes nothing beside it or over it (list: %s)', async (list, message) => {
  const { url } = await serve();
  await command(url, 'HSET', 'u:1', 'name', 'Ann');
  const lookup = lookupOn({ url, prefix: 'u:', list });
  const wrongType = { kind: 'invalidData', code: 'WRONGTYPE', message: expect.stringContaining(message) };
  const entries = [0, 1].map((key) => [key, 'row'] as const);

  await expect(lookup.getMany([0, 1])).rejects.toMatchObject(wrongType);
  for (const idempotencyKey of [undefined, 'k'])
    await expect(lookup.putMany(entries, { ttlSeconds: 60, idempotencyKey })).rejects.toMatchObject(wrongType);

  expect(await command(url, 'KEYS', '*')).toEqual(['u:1']);
  expect([await command(url, 'HGET', 'u:1', 'name'), await command(url, 'TTL', 'u:1')]).toEqual(['Ann', -1]);
});

it('finishes a write in flight when it closes', async () => {
  const { url } = await serve();
  const lookup = lookupOn({ url });
  await Promise.all([lookup.putMany([['a', 1]]), lookup.close()]);
  expect(await command(url, 'GET', 'a')).toBe('1');
});

it('checks missing keys with one EXISTS, and asks for no type unless one of them is there', async () => {
  const { url } = await serve();
  await command(url, 'SET', 'a', '1');

  expect(await lookupOn({ url }).getMany(['a', 'b', 'c'])).toEqual(new Map([['a', 1]]));

  const stats = await command(url, 'INFO', 'commandstats');
  expect(stats.match(/cmdstat_(exists|type):calls=\d+/g)).toEqual(['cmdstat_exists:calls=1']);
});

it('names the right that a user lacks to check a missing key', async () => {
  const { url } = await serve();
  await command(url, 'ACL', 'SETUSER', 'reader', 'on', '>secret', '~*', '+mget', '+type', '+@connection');

  await expect(lookupOn({ url: url.replace('//', '//reader:secret@') }).getMany(['a'])).rejects.toMatchObject({
    kind: 'permissionDenied',
    message: expect.stringContaining('Add +exists and +type'),
  });
});

describe('an append with an idempotency key', () => {
  const marker = 'spillway:written:k';
  const ttlOf = async (url: string) => Number(await command(url, 'TTL', marker));

  it('is refused, not dropped, if the key was used for other rows', async () => {
    const lookup = lookupOn({ url: (await serve()).url, list: true });
    await lookup.putMany([['a', 1]], { idempotencyKey: 'k' });
    await lookup.putMany([['a', 1]], { idempotencyKey: 'k' });

    for (const entry of [['a', 2] as const, ['b', 1] as const]) {
      await expect(lookup.putMany([entry], { idempotencyKey: 'k' })).rejects.toMatchObject({
        kind: 'logic',
        code: 'IDEMPOTENCY_KEY_REUSED',
        message: expect.stringContaining('rowsMayChange'),
      });
    }
    expect(await lookup.getMany(['a', 'b'])).toEqual(new Map([['a', [1]]]));
  });

  it('takes other rows for a repeat under rowsMayChange', async () => {
    const lookup = lookupOn({ url: (await serve()).url, list: true });

    for (const at of [1, 2]) await lookup.putMany([['a', { at }]], { idempotencyKey: 'k', rowsMayChange: true });

    expect(await lookup.getMany(['a'])).toEqual(new Map([['a', [{ at: 1 }]]]));
  });

  it('obeys the empty marker that 0.1.0 left', async () => {
    const { url } = await serve();
    await command(url, 'SET', marker, '');

    await lookupOn({ url, list: true }).putMany([['a', 1]], { idempotencyKey: 'k' });

    expect(await command(url, 'KEYS', '*')).toEqual([marker]);
  });

  it('is remembered for a day once it has succeeded', async () => {
    const { url } = await serve();
    const lookup = lookupOn({ url, list: true });

    await Promise.all([lookup.putMany([['a', 1]], { idempotencyKey: 'k' }), lookup.close()]);

    expect(await ttlOf(url)).toBeGreaterThan(86_000);
    expect(await ttlOf(url)).toBeLessThanOrEqual(86_400);
  });

  it.each(['timed out', 'was aborted'])('is remembered until its replay if it took effect but %s', async (how) => {
    const { url } = await serve();
    const controller = new AbortController();
    const front = createTcpServer((socket) => {
      const server = connect(Number(new URL(url).port), '127.0.0.1');
      pipe(socket, server, () => {});
      let isSent = false;
      socket.on('data', (bytes) => (isSent ||= bytes.includes('EVAL')));
      server.on('data', (bytes) => {
        if (isSent && how === 'was aborted') controller.abort(new Error('too slow'));
        if (!isSent || how === 'was aborted') socket.write(bytes);
      });
    });
    await once(front.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void front.close());
    const { port } = front.address() as AddressInfo;
    const failing = lookupOn({ url: `redis://127.0.0.1:${port}`, list: true, timeoutMs: 1000 });

    await expect(failing.putMany([['a', 1]], { idempotencyKey: 'k', signal: controller.signal })).rejects.toThrow();
    await failing.close();
    expect(await ttlOf(url)).toBe(-1);

    const replaying = lookupOn({ url, list: true });
    await replaying.putMany([['a', 1]], { idempotencyKey: 'k' });
    expect(await replaying.getMany(['a'])).toEqual(new Map([['a', [1]]]));
    expect(await ttlOf(url)).toBeGreaterThan(86_000);
  });
});

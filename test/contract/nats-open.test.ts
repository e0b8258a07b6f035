import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { NatsEngineOptions, NatsOptions } from '@spillway/nats';
import { connect } from 'nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { freePorts } from '../support/nats-server.ts';
import { AWKWARD_NAMES, bytesOf, digestOf, numbers } from './contract-kit.ts';
import { engineForTest, refusalOf, serverForTest, useHolders } from './nats-kit.ts';

const startHolder = useHolders();

async function impostor(serve: (socket: Socket) => void): Promise<string> {
  const server = createServer((socket) => serve(socket.on('error', () => {}))).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function greeting(info: object): (socket: Socket) => void {
  return (socket) => {
    socket.write(`INFO ${JSON.stringify({ proto: 1, headers: true, max_payload: 1048576, ...info })}\r\n`);
    socket.on('data', (data) => data.includes('PING') && socket.write('PONG\r\n'));
  };
}

describe('a server that will not do', () => {
  it('is named, without the password, if nothing listens', async () => {
    const [port] = await freePorts(1);
    expect(await refusalOf(`nats://ada:secret@127.0.0.1:${port}`)).toBe(
      `NATS at 127.0.0.1:${port}: cannot connect (connection refused). Check the address, or start a server: put "jetstream { store_dir: nats-data, sync_interval: always }" in nats.conf, and run "nats-server -a 127.0.0.1 -c nats.conf".`,
    );
  });

  it('is given up on if it never answers, and the process can exit', async () => {
    const holder = startHolder({ files: { url: await impostor(() => {}) }, namespace: 'spillway' });
    expect(await holder.exited).toEqual([0, null]);
    expect(holder.lines).toEqual([expect.stringMatching(/^UsageError: .*no answer within 3000 ms/)]);
  });

  it('is told from a NATS server', async () => {
    expect(await refusalOf(await impostor((socket) => socket.write('220 mail\r\n')))).toMatch('not a NATS server');
  });

  it('is refused if it has no JetStream, and the process can exit', async () => {
    const { url, port } = await serverForTest({ jetstream: false });
    const holder = startHolder({ files: { url }, namespace: 'spillway' });
    expect(await holder.exited).toEqual([0, null]);
    expect(holder.lines).toEqual([
      `UsageError: NATS at 127.0.0.1:${port}: JetStream is not enabled. Add a jetstream block with "sync_interval: always" to the server's configuration, or enable it for the account. If this is a leaf node, name the JetStream domain of its hub with --jetstream-domain or the option jetstreamDomain.`,
    ]);
  });

  it('is refused if the account has no JetStream', async () => {
    const { url } = await serverForTest({ config: 'accounts { A { users: [{ user: ada, password: secret }] } }' });
    expect(await refusalOf({ servers: url, user: 'ada', pass: 'secret' })).toMatch('JetStream is not enabled');
  });

  it('is refused if it is older than 2.9.10', async () => {
    const address = await impostor(greeting({ version: '2.9.9', jetstream: true }));
    expect(await refusalOf(address)).toMatch('nats-server 2.9.9 is too old. Upgrade to 2.9.10 or later.');
  });

  it('is refused replicas if it is older than 2.10.27, or alone', async () => {
    const old = await impostor(greeting({ version: '2.10.26', jetstream: true, cluster: 'c' }));
    expect(await refusalOf(old)).toMatch('Upgrade to 2.10.27 or later, or set replicas to 1.');
    const { url } = await serverForTest();
    expect(await refusalOf(url, { replicas: 3 })).toMatch('replicas is 3, but the server is not in a cluster');
  });

  it('is refused if it has less storage than maxBytes', async () => {
    const { url } = await serverForTest();
    expect(await refusalOf(url, { maxBytes: 2 ** 52 })).toMatch('too little storage. Lower maxBytes');
  });
});

describe('options', () => {
  it.each<[string | NatsOptions, Partial<NatsEngineOptions>, string]>([
    ['', {}, 'the server URL is not valid'],
    ['http://ada:secret@127.0.0.1:1', {}, 'the server URL is not valid'],
    ['nats://ada:secret/x@127.0.0.1:1', {}, 'the server URL is not valid'],
    ['nats://ada:1,secret@127.0.0.1:1', {}, 'the server URL is not valid'],
    ['127.0.0.1:1', { namespace: '' }, 'namespace is empty'],
    ['127.0.0.1:1', { jetstreamDomain: 'a.>' }, 'jetstreamDomain is "a.>"'],
    ['127.0.0.1:1', { replicas: 0 }, 'replicas is 0. Set it to a whole number from 1 to 5.'],
    ['127.0.0.1:1', { leaseMs: NaN }, 'leaseMs is NaN'],
  ])('refuses %j with %j', async (connection, options, message) => {
    expect(await refusalOf(connection, options)).toMatch(message);
  });

  it('uses whichever server of a list is up', async () => {
    const [{ url }, [deadPort]] = [await serverForTest(), await freePorts(1)];
    await engineForTest({ servers: `nats://127.0.0.1:${deadPort}, ${url}`, noRandomize: true });
  });

  it('takes any text as a namespace, and keeps each apart', async () => {
    const { url } = await serverForTest();
    for (const namespace of AWKWARD_NAMES) {
      await (await engineForTest(url, { namespace })).logs.append('l', bytesOf('first'), 0);
    }
  });

  it('lets many engines create the streams at once', async () => {
    const { url } = await serverForTest();
    await Promise.all(numbers(12).map((index) => engineForTest(url, { maxBytes: (1 + (index % 3)) * 1e6 })));
  });

  it('turns direct gets on for a blob stream that has them off', async () => {
    const { url } = await serverForTest();
    await engineForTest(url);
    const client = await connect({ servers: url });
    onTestFinished(() => client.close());
    const { streams } = await client.jetstreamManager();
    await streams.update('spillway_spillway_blobs', { allow_direct: false });
    await engineForTest(url);
    expect((await streams.info('spillway_spillway_blobs')).config.allow_direct).toBe(true);
  });

  it('keeps the capacity of a namespace until another is given', async () => {
    const { url } = await serverForTest();
    await (await engineForTest(url, { maxBytes: 1_000_000 })).logs.append('l', new Uint8Array(200_000));
    expect(await (await engineForTest(url)).fullness()).toBeCloseTo(0.5);
    expect(await (await engineForTest(url, { maxBytes: 2_000_000 })).fullness()).toBeCloseTo(0.25);
  });

  it("measures fullness against the account's limit, and rejects with full at it", async () => {
    const config = 'accounts { A { jetstream { max_file: 1000000 }, users: [{ user: ada, password: secret }] } }';
    const { url } = await serverForTest({ config });
    const engine = await engineForTest({ servers: url, user: 'ada', pass: 'secret' });
    await engine.blobs.put('o', 'n', new Uint8Array(900_000));
    expect(await engine.fullness()).toBeCloseTo(0.9);
    await expect(engine.logs.append('l', new Uint8Array(200_000))).rejects.toMatchObject({ code: 'full' });
  });

  it("fits its messages to the server's max_payload", async () => {
    const engine = await engineForTest((await serverForTest({ config: 'max_payload: 16384' })).url);
    expect(engine.maxRecordBytes).toBe(15_360);
    await expect(engine.logs.append('l', new Uint8Array(15_361))).rejects.toThrow(RangeError);
    const value = randomBytes(50 * 16_384);
    engine.bus.subscribe('echo', (bytes, reply) => reply(bytes));
    await engine.blobs.put('o', 'n', await engine.bus.request('echo', value, 5000));
    expect(digestOf(await engine.blobs.get('o', 'n'))).toBe(digestOf(value));
  });
});

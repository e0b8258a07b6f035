import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { openNatsEngine } from '@spillway/nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { dist } from '../../scripts/dist.ts';
import { freePorts, logsStreamOf, startNats, startNatsCluster, type NatsServer } from '../support/nats-server.ts';
import { blobsContract } from './contract-blobs.ts';
import { bytesOf, eventually, newNamespace, numbers, present, take, textsIn, useEngines } from './contract-kit.ts';
import { lifeContract } from './contract-life.ts';
import { engineForTest, refusalOf, serverForTest } from './nats-kit.ts';
import { streamsAt } from './nats-setup-kit.ts';

let hub: NatsServer, bare: NatsServer, edge: NatsServer;
let hubPort: number;

function leafOf(port: number, name: string): string {
  return `server_name: ${name}\nleafnodes { remotes: [{ url: "nats://127.0.0.1:${port}" }] }`;
}

async function linked(leaf: NatsServer): Promise<NatsServer> {
  await eventually(async () =>
    expect(await (await fetch(`${leaf.monitorUrl}/leafz`)).json()).toMatchObject({ leafnodes: 1 }),
  );
  return leaf;
}

beforeAll(async () => {
  hubPort = present((await freePorts(1))[0]);
  hub = await startNats({ domain: 'hub', config: `leafnodes { listen: "127.0.0.1:${hubPort}" }` });
  bare = await linked(await startNats({ jetstream: false, config: leafOf(hubPort, 'bare') }));
  edge = await linked(await startNats({ domain: 'edge', config: leafOf(hubPort, 'edge') }));
}, 300_000);
afterAll(() => Promise.all([hub, bare, edge].map((server) => server?.stop())));

describe('a leaf node with its own JetStream', () => {
  it('is not taken for a cluster', async () => {
    const namespace = newNamespace();
    await (await engineForTest(edge.url, { namespace })).logs.append('l', bytesOf('record'), 0);
    expect(await refusalOf(edge.url, { namespace, replicas: 3 })).toMatch('the server is not in a cluster');
  });

  it("does not make a second set of the hub's streams", async () => {
    const namespace = newNamespace();
    await (await engineForTest(hub.url, { namespace })).logs.append('l', bytesOf('record'));
    const engine = await engineForTest(edge.url, { namespace, jetstreamDomain: 'hub' });
    expect(await refusalOf(edge.url, { namespace })).toMatch('already has streams in another JetStream domain');
    expect(await textsIn(engine.logs.read('l', 0))).toEqual(['record']);
    await expect((await streamsAt({ servers: edge.url })).info(logsStreamOf(namespace))).rejects.toThrow('not found');
  });
});

describe('a leaf node with no JetStream', () => {
  const engines = useEngines((options) => openNatsEngine({ ...options, connection: bare.url, jetstreamDomain: 'hub' }));
  describe('blobs', () => blobsContract(engines));
  describe('capacity and closing', () => lifeContract(engines));

  it('reads the largest record that a process on the hub can write', async () => {
    const namespace = newNamespace();
    const writer = await engineForTest(hub.url, { namespace });
    await writer.logs.append('l', new Uint8Array(writer.maxRecordBytes));
    const { logs } = await engineForTest(bare.url, { namespace, jetstreamDomain: 'hub' });
    expect((await logs.last('l'))?.bytes.length).toBe(784_640);
  });

  it('says how to name a domain, and when nothing answers in the one named', async () => {
    const [unnamed, wrong] = await Promise.all([refusalOf(bare.url), refusalOf(bare.url, { jetstreamDomain: 'hbu' })]);
    expect(unnamed).toMatch('name the JetStream domain of its hub with --jetstream-domain');
    expect(wrong).toMatch('no JetStream answers in the domain "hbu"');
  });

  it('takes the domain from a flag or a variable', async () => {
    const workers = (flags: string[], env: object): Promise<unknown> =>
      promisify(execFile)(process.execPath, [join(dist, 'cli.js'), 'workers', '--json', ...flags], {
        env: { SPILLWAY_NATS: bare.url, ...env },
      }).then(({ stdout }) => JSON.parse(stdout) as unknown);
    expect(await workers(['--jetstream-domain', 'hub'], {})).toEqual({ items: [] });
    expect(await workers([], { SPILLWAY_JETSTREAM_DOMAIN: 'hub' })).toEqual({ items: [] });
  });

  it("reads, pulls and acknowledges with no permission for any API but the domain's", async () => {
    const allowed = '["spillway.>", "$JS.hub.API.>", "$JS.ACK.>", "_INBOX.>"]';
    const users = `authorization { users: [
      { user: ada, password: secret, permissions: { publish: ${allowed}, subscribe: ${allowed} } }
      { user: bob, password: secret, permissions: { publish: ["spillway.>", "$JS.API.>"] } }
    ] }`;
    const { port } = await linked(
      await serverForTest({ jetstream: false, config: `${leafOf(hubPort, 'x')}\n${users}` }),
    );
    const denials: object[] = [];
    const logger = { debug() {}, info() {}, warn() {}, error: (fields: object) => void denials.push(fields) };
    const options = { namespace: newNamespace(), jetstreamDomain: 'hub' };
    const engine = await engineForTest(`ada:secret@127.0.0.1:${port}`, { ...options, logger });

    await Promise.all(numbers(100).map((index) => engine.logs.append('l', bytesOf(index))));
    expect(await textsIn(engine.logs.read('l', 0))).toEqual(numbers(100).map(String));
    await engine.blobs.put('o', 'n', bytesOf('blob'));
    expect(await engine.blobs.get('o', 'n')).toHaveLength(4);
    const taker = await take(engine, 'q');
    await engine.queues.enqueue('q', bytesOf('work'));
    await eventually(() => expect(taker.texts()).toEqual(['work']));
    present(taker.leases[0]).ack();
    await eventually(async () => expect(await textsIn(engine.queues.leased('q'))).toEqual([]));
    expect(denials).toEqual([]);

    expect(await refusalOf(`bob:secret@127.0.0.1:${port}`, options)).toMatch(
      'Allow it spillway.>, $JS.API.>, $JS.hub.API.>, $JS.ACK.> and _INBOX.>.',
    );
  });

  it('gets three replicas from a hub that is a cluster', async () => {
    const cluster = await startNatsCluster({ domain: 'big', config: 'leafnodes { listen: "127.0.0.1:-1" }' });
    onTestFinished(() => cluster.stop());
    const { url, monitorUrl } = present(cluster.servers[0]);
    const { leaf } = (await (await fetch(`${monitorUrl}/varz`)).json()) as { leaf: { port: number } };
    const far = await linked(await serverForTest({ jetstream: false, config: leafOf(leaf.port, 'far') }));
    await (await engineForTest(far.url, { jetstreamDomain: 'big' })).logs.append('l', bytesOf('record'), 0);
    expect((await (await streamsAt({ servers: url })).info(logsStreamOf())).config.num_replicas).toBe(3);
  }, 90_000);
});

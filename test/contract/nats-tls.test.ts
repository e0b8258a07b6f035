import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { NatsOptions } from '@spillway/nats';
import type { Engine } from '@spillway/engine';
import { afterAll, expect, it } from 'vitest';
import { dist } from '../../scripts/dist.ts';
import { newCertificate, type Certificate } from '../support/nats-credentials.ts';
import { freePorts, type NatsServer } from '../support/nats-server.ts';
import { bytesOf, eventually } from './contract-kit.ts';
import { engineForTest, refusalOf, serverForTest } from './nats-kit.ts';

const directory = mkdtempSync(join(tmpdir(), 'spillway-tls-'));
afterAll(() => rmSync(directory, { recursive: true, force: true }));

const forAddress = newCertificate(mkdtempSync(join(directory, 'address-')), 'IP:127.0.0.1');
const forName = newCertificate(mkdtempSync(join(directory, 'name-')), 'DNS:localhost');
const caFile = join(directory, 'both.pem');
writeFileSync(caFile, forAddress.cert + forName.cert);

const ANOTHER_HOST = "the server's certificate is for another host";

function serverWith({ cert, key }: Certificate, { tls = '', config = '', jetstream = true } = {}): Promise<NatsServer> {
  return serverForTest({
    jetstream,
    minVersion: '2.10.4',
    files: { 'cert.pem': cert, 'key.pem': key },
    config: `tls { cert_file: "{dir}/cert.pem", key_file: "{dir}/key.pem"\n${tls} }\n${config}`,
  });
}

function trusting(...servers: string[]): NatsOptions {
  return { servers, noRandomize: true, tls: { caFile } };
}

/** Uses both connections: the probe is answered by the renewer thread's. */
async function expectToWork(engine: Engine): Promise<void> {
  await eventually(async () => {
    await engine.presence.announce('w', bytesOf('worker'));
    expect(await engine.presence.probe('w')).toBe('alive');
  });
}

/** A client whose check fails hangs up, which the server counts as a connection that came and went. */
async function expectToBeShunned({ monitorUrl }: NatsServer): Promise<void> {
  await eventually(async () => {
    const { connections } = (await (await fetch(`${monitorUrl}/connz?state=any`)).json()) as {
      connections: { name?: string }[];
    };
    expect(connections.length).toBeGreaterThanOrEqual(4);
    expect(connections.filter(({ name }) => name)).toEqual([]);
  });
}

it('accepts a certificate for the address that was dialled, also after a restart', async () => {
  const server = await serverWith(forAddress);
  const engine = await engineForTest(trusting(server.url));
  await expectToWork(engine);
  await server.restart();
  await expectToWork(engine);
});

it('refuses a certificate for "localhost" from an address, and one for the address from a name', async () => {
  expect(await refusalOf(trusting((await serverWith(forName)).url))).toMatch(ANOTHER_HOST);
  expect(await refusalOf(trusting(`localhost:${(await serverWith(forAddress)).port}`))).toMatch(ANOTHER_HOST);
});

it('checks the address where the handshake comes first', async () => {
  const open = async (certificate: Certificate): Promise<NatsOptions> => ({
    servers: (await serverWith(certificate, { tls: 'handshake_first: true' })).url,
    tls: { caFile, handshakeFirst: true },
  });
  await expectToWork(await engineForTest(await open(forAddress)));
  expect(await refusalOf(await open(forName))).toMatch(ANOTHER_HOST);
});

it('checks the address where only the server asks for TLS', async () => {
  const listWorkers = async (certificate: Certificate): Promise<unknown> =>
    promisify(execFile)(process.execPath, [join(dist, 'cli.js'), 'workers'], {
      env: { NODE_EXTRA_CA_CERTS: caFile, SPILLWAY_NATS: (await serverWith(certificate)).url },
    });
  await listWorkers(forAddress);
  await expect(listWorkers(forName)).rejects.toThrow(ANOTHER_HOST);
});

it('checks each server of a list against its own name or address', async () => {
  const [named, wrong, right] = [await serverWith(forName), await serverWith(forName), await serverWith(forAddress)];
  const engine = await engineForTest(trusting(`localhost:${named.port}`, wrong.url, right.url));
  await expectToWork(engine);
  await named.kill();
  await expectToWork(engine);
  await right.kill();
  await expectToBeShunned(wrong);
});

/** Connects by `host` to a server, starts a second that the first announces, and kills the first. */
async function failOver(host: string, own: Certificate, announced: Certificate): Promise<[Engine, NatsServer]> {
  const [route] = await freePorts(1);
  // The streams are elsewhere, since two servers cannot elect a leader once one is dead.
  const [leaves] = await freePorts(1);
  await serverForTest({ domain: 'hub', config: `leafnodes { listen: "127.0.0.1:${leaves}" }` });
  const member = (certificate: Certificate, cluster: string): Promise<NatsServer> =>
    serverWith(certificate, {
      jetstream: false,
      config: `cluster { name: c, ${cluster} }\nleafnodes { remotes: [{ url: "nats://127.0.0.1:${leaves}" }] }`,
    });
  const first = await member(own, `listen: "127.0.0.1:${route}"`);
  const engine = await engineForTest(trusting(`${host}:${first.port}`), { jetstreamDomain: 'hub', replicas: 1 });
  await expectToWork(engine);
  const second = await member(announced, `listen: "127.0.0.1:-1", routes: ["nats://127.0.0.1:${route}"]`);
  await eventually(async () =>
    expect(await (await fetch(`${first.monitorUrl}/varz`)).text()).toContain(`127.0.0.1:${second.port}`),
  );
  await expectToWork(engine);
  await first.kill();
  return [engine, second];
}

it.each([
  ['its address', '127.0.0.1', forAddress, forAddress],
  ['its address', 'localhost', forName, forAddress],
  ['the name in the URL', 'localhost', forName, forName],
])('accepts a certificate for %s from a server that %s announced', async (_, host, own, announced) => {
  const [engine] = await failOver(host, own, announced);
  await expectToWork(engine);
});

it('refuses a certificate for "localhost" from a server that an address announced', async () => {
  const [, second] = await failOver('127.0.0.1', forAddress, forName);
  await expectToBeShunned(second);
});

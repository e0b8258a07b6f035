import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { natsOptionsFrom, type NatsOptions } from '@spillway/nats';
import { afterAll, expect, it } from 'vitest';
import { newCertificate, newNKey, newOperator } from '../support/nats-credentials.ts';
import { bytesOf, eventually, present, take } from './contract-kit.ts';
import { engineForTest, refusalOf, serverForTest, useHolders } from './nats-kit.ts';

const startHolder = useHolders();
const directory = mkdtempSync(join(tmpdir(), 'spillway-auth-'));
afterAll(() => rmSync(directory, { recursive: true, force: true }));

function fileWith(name: string, text: string): string {
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

/** Uses both connections: the probe is answered by the renewer thread's. */
async function expectToWork(connection: string | NatsOptions): Promise<void> {
  const engine = await engineForTest(connection);
  await engine.presence.announce('w', bytesOf('worker'));
  expect(await engine.presence.probe('w')).toBe('alive');
  const taker = await take(engine, 'q');
  await engine.queues.enqueue('q', bytesOf('work'));
  await eventually(() => expect(taker.texts()).toEqual(['work']));
  present(taker.leases[0]).ack();
  await engine.close();
}

it('signs in with a user and password, from the URL or the options', async () => {
  const { url, port } = await serverForTest({ config: 'authorization { user: ada, password: "secret@/1" }' });
  await expectToWork(`nats://ada:secret%40%2F1@127.0.0.1:${port}`);
  await expectToWork({ servers: url, user: 'ada', pass: 'secret@/1' });
  expect(await refusalOf(`nats://ada:secret@127.0.0.1:${port}`)).toBe(
    `NATS at 127.0.0.1:${port}: the server refused the credentials. Check the user and password, token, NKey or credentials file.`,
  );
  expect(await refusalOf(url)).toMatch('the server requires credentials');
});

it('signs in with a token from the URL', async () => {
  const { port } = await serverForTest({ config: 'authorization { token: secret }' });
  await expectToWork(`secret@127.0.0.1:${port}`);
  expect(await refusalOf(`secret2@127.0.0.1:${port}`)).toMatch('the server refused the credentials');
});

it('signs in with an NKey, from a file or through a function, and again after a restart', async () => {
  const key = newNKey();
  const server = await serverForTest({ config: `authorization { users: [{ nkey: ${key.publicKey} }] }` });
  const { url } = server;
  await expectToWork(natsOptionsFrom({ url, nkeyFile: fileWith('user.nk', `${key.seed}\n`) }));
  expect(await refusalOf({ servers: url, authenticator: newNKey().authenticate })).toMatch('refused the credentials');

  const engine = await engineForTest({ servers: url, authenticator: key.authenticate });
  await engine.presence.announce('w', bytesOf('worker'));
  await server.restart();
  await eventually(async () => expect(await engine.presence.probe('w')).toBe('alive'));
});

it('signs in with a credentials file, and again after a restart while the main thread is blocked', async () => {
  const { config, creds } = newOperator();
  const server = await serverForTest({ config });
  const files = { url: server.url, credsFile: fileWith('user.creds', creds) };
  const holder = startHolder({ files, namespace: 'spillway' });
  const engine = await engineForTest(natsOptionsFrom(files));
  await engine.queues.enqueue('q', bytesOf('block'));
  await holder.says('got block');
  await server.restart();
  await eventually(async () => expect(await engine.presence.probe('holder')).toBe('alive'));
});

it('connects over TLS with a client certificate, and explains what is missing', async () => {
  const { cert, key, certFile, keyFile } = newCertificate(directory);
  const { url } = await serverForTest({
    files: { 'cert.pem': cert, 'key.pem': key },
    config: 'tls { cert_file: "{dir}/cert.pem", key_file: "{dir}/key.pem", ca_file: "{dir}/cert.pem", verify: true }',
  });
  await expectToWork(natsOptionsFrom({ url, caFile: certFile, certFile, keyFile }));
  await expectToWork({ servers: url, tls: { ca: cert, cert, key } });
  expect(await refusalOf(url)).toMatch(/TLS failed \(self.signed certificate.*\)\. Give the CA file/);
  expect(await refusalOf(natsOptionsFrom({ url, caFile: certFile }))).toMatch('client certificate');
});

it('never falls back to plain text from tls://', async () => {
  const { port } = await serverForTest();
  expect(await refusalOf(`tls://127.0.0.1:${port}`)).toMatch('TLS was asked for, but the server does not offer it');
});

it('works with only the permissions that it names when one is missing', async () => {
  const needed = '["spillway.>", "$JS.API.>", "$JS.ACK.>", "_INBOX.>"]';
  const { port } = await serverForTest({
    config: `authorization { users: [
      { user: ada, password: secret, permissions: { publish: ${needed}, subscribe: ${needed} } }
      { user: bob, password: secret, permissions: { publish: ["other.>"] } }
    ] }`,
  });
  await expectToWork(`ada:secret@127.0.0.1:${port}`);
  expect(await refusalOf(`bob:secret@127.0.0.1:${port}`)).toMatch(
    'Allow it spillway.>, $JS.API.>, $JS.ACK.> and _INBOX.>.',
  );
});

it('names an authenticator that throws', async () => {
  const { url } = await serverForTest({ config: 'authorization { token: secret }' });
  const authenticator = (): never => {
    throw new Error('the vault is sealed');
  };
  expect(await refusalOf({ servers: url, authenticator })).toMatch('the authenticator failed (the vault is sealed)');
});

it('refuses files that are missing, of the wrong kind or half of a pair', () => {
  const url = '127.0.0.1:1';
  const junk = fileWith('junk', 'not a key');
  expect(() => natsOptionsFrom({ url, caFile: join(directory, 'absent') })).toThrow('absent cannot be read (ENOENT)');
  expect(() => natsOptionsFrom({ url, credsFile: junk })).toThrow('junk holds no valid credentials');
  expect(() => natsOptionsFrom({ url, nkeyFile: junk })).toThrow('junk holds no valid credentials');
  expect(() => natsOptionsFrom({ url, certFile: junk })).toThrow('Give both files, or neither.');
  expect(() => natsOptionsFrom({ url, credsFile: junk, nkeyFile: junk })).toThrow('Give only one of them.');
});

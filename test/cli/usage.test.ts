import { readdirSync } from 'node:fs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { newCertificate, newOperator } from '../support/nats-credentials.ts';
import { startNats } from '../support/nats-server.ts';
import { expectRefusal, fixture, Shell } from './shell.ts';

const module = fixture('pipelines.ts');

describe('wrong usage', () => {
  it.each([
    [['runs', '--colour'], /unknown option '--colour'/],
    [['runs', '--since', 'lately'], /Give an age/],
    [['runs', '--creds', 'user.creds'], /Add --nats URL/],
    [['run', module, 'echo', '--start-at', '2030-02-31'], /Give a wait/],
    [['run', module, 'echo', '--encoding', 'latin1'], /Add --input FILE/],
    [['run', fixture('feed.mjs'), fixture('feed.mjs')], /To read that file, put --input before it/],
    [['worker', module, '--processes', '0'], /whole number/],
    [['run', module, 'echo', '--param', 'zip'], /name=value/],
    [['run', module], /exports several pipelines. Name one: .*echo/],
    [['run', module, 'eco'], /no pipeline 'eco'. Did you mean 'echo'\?/],
    [['run', 'missing.ts'], /There is no module missing.ts/],
    [['run', fixture('duplicate-node.mjs')], /twice\/same/],
    [['run', module, 'echo', '--input', 'missing.csv'], /missing.csv/],
    [['run', module, 'echo', '--output', 'out.xyz'], /out.xyz: .*Name a \.csv/],
    [['inspect', 'abc-0'], /There is no store in/],
    [['dlq', 'replay'], /Say which letters/],
    [['dlq', 'replay', 'abc-0'], /That is a run.*--run abc-0/],
    [['dlq', 'replay', '--all', 'pipeline.ts'], /put --module before it/],
    [['dlq', 'replay', '--all', '--version', 'v2'], /--worker-version/],
    [['inspect', 'abc-0.1'], /That is a dead letter. Its run is abc-0\./],
    [['dlq', 'discard', 'abc-0.1', '--all'], /Give only one/],
    [['worker', 'missing.ts', '--processes', '2'], /There is no module missing.ts/],
  ])('refuses %j in one line, and leaves nothing behind', async (args, message) => {
    const shell = new Shell();
    expectRefusal(await shell.run(...args), message);
    expect(readdirSync(shell.dir)).toEqual([]);
  });

  it('points to --input when a run that needs rows has none', async () => {
    const { status, stderr } = await new Shell().run('run', module, 'doubled');
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(/add: --input FILE\n$/) });
  });

  it('does not take a cluster from the environment in place of the directory that was asked for', async () => {
    const server = await startNats({ jetstream: false });
    onTestFinished(() => server.stop());
    const shell = new Shell({ SPILLWAY_NATS: server.url });
    expectRefusal(await shell.run('dlq', 'discard', '--all', '--dir', 'scratch'), /--dir .* SPILLWAY_NATS/);
  });

  it('says why a module does not load, without credentials', async () => {
    const shell = new Shell();
    expectRefusal(
      await shell.run('run', shell.write('bad.mjs', 'throw new Error("no pg://app:s3cr3t@db");')),
      /does not load: no pg:\/\/\[redacted\]@db/,
    );
  });

  it('explains a server without JetStream, missing credentials, and a server that is down', async () => {
    const shell = new Shell();
    const server = await startNats({ jetstream: false });
    onTestFinished(() => server.stop());
    expectRefusal(await shell.run('runs', '--nats', server.url), /JetStream/);
    expectRefusal(await shell.run('runs', '--nats', server.url, '--creds', 'user.creds'), /user.creds cannot be read/);
    await server.kill();
    expectRefusal(await shell.run('runs', '--nats', server.url), new RegExp(`127.0.0.1:${server.port}`));
  });
});

it('logs in with the password in a URL, and never prints it', async () => {
  const shell = new Shell();
  const server = await startNats({ config: 'authorization { user: app, password: hunter2 }' });
  onTestFinished(() => server.stop());
  expectRefusal(await shell.run('runs', '--nats', server.url), /credentials/);
  const url = server.url.replace('//', '//app:hunter2@');
  const { stderr } = await shell.run('run', module, 'single', '-i', shell.write('in.json', -2), '--nats', url);
  expect(stderr).toContain(`--nats 'nats://***@127.0.0.1:${server.port}'`);
  expect(stderr).not.toContain('hunter2');
});

it('connects with a credentials file and a client certificate', async () => {
  const shell = new Shell();
  const { config, creds } = newOperator();
  const { certFile, keyFile } = newCertificate(shell.dir);
  const tls = `tls { cert_file: "${certFile}", key_file: "${keyFile}", ca_file: "${certFile}", verify: true }`;
  const server = await startNats({ config: `${config}\n${tls}` });
  onTestFinished(() => server.stop());
  const files = [
    '--creds',
    shell.write('user.creds', creds),
    '--tls-ca',
    certFile,
    '--tls-cert',
    certFile,
    '--tls-key',
    keyFile,
  ];
  expect(await shell.json('workers', '--nats', server.url, ...files)).toEqual({ items: [] });
});

it('lists its commands and exit statuses in --help', async () => {
  const { status, stdout } = await new Shell().run('--help');
  expect(status).toBe(0);
  expect(stdout).toMatch(/run .*worker .*inspect .*dlq .*3 degraded/s);
});

it('lists nothing, and makes no store, where there is none', async () => {
  const shell = new Shell();
  expect(await shell.json('runs')).toEqual({ items: [] });
  expect(readdirSync(shell.dir)).toEqual([]);
});

import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Caller } from '../gateway/served.ts';
import { callerOf, urlOf } from './caller.ts';
import { onTerminal, whyNoTerminal } from './on-terminal.ts';
import { eventually, expectRefusal, fixture, onBothEngines, Shell } from './shell.ts';

const module = fixture('pipelines.ts');

onBothEngines('serve', (newShell) => {
  it('asks for a token of its own making, which outlasts a restart and stays out of its logs', async () => {
    const shell = newShell();
    const first = shell.start('serve', '--port', '0');
    expect(await new Caller(await urlOf(first)).get('/runs')).toMatchObject({
      status: 401,
      json: { error: { message: expect.stringContaining("run 'spillway token'") } },
    });
    const token = (await shell.run('token')).stdout.trim();
    first.child.kill('SIGTERM');
    const { stdout, stderr } = await first.ended;
    expect(stdout).toContain('$(spillway token)');
    expect(stdout + stderr).not.toContain(token);
    const second = new Caller(await urlOf(shell.start('serve', '--port', '0')), token);
    expect((await second.get('/runs')).json).toEqual({ items: [] });
  });

  it('runs pipelines, and answers a caller that is waiting when SIGTERM comes', async () => {
    const shell = newShell();
    const server = shell.start('serve', module, '--port', '0', '--json');
    const api = await callerOf(shell, server);
    const waiting = api.post('/runs', { pipeline: 'gated', input: 'a payload' });
    await eventually(() => expect(shell.read('calls')).toContain('second'));
    server.child.kill('SIGTERM');
    await server.printed(/Draining/);
    expect((await api.send('/readyz')).status).toBe(503);
    shell.write('open');
    expect((await waiting).json).toMatchObject({ status: 'succeeded', value: 'through' });
    const { status, stdout, stderr } = await server.ended;
    expect([status, JSON.parse(stdout)]).toMatchObject([0, { ready: true, url: api.url }]);
    expect(stderr).not.toContain('a payload');
  });

  it('tells a caller to try again if the drain runs out', async () => {
    const shell = newShell();
    const server = shell.start('serve', module, '--port', '0', '--drain-ms', '1');
    const waiting = (await callerOf(shell, server)).post('/runs', { pipeline: 'gated' });
    await eventually(() => expect(shell.read('calls')).toContain('second'));
    server.child.kill('SIGTERM');
    expect(await waiting).toMatchObject({ status: 503, json: { error: { code: 'closed' } } });
    expect((await server.ended).status).toBe(0);
  });
});

it('takes its token from the environment, and says when its port is in use', async () => {
  const shell = new Shell({ SPILLWAY_TOKEN: 'sesame' });
  const api = new Caller(await urlOf(shell.start('serve', '--port', '0')));
  expect((await api.get('/runs')).status).toBe(401);
  expect((await api.get('/runs', { headers: { authorization: 'Bearer sesame' } })).json).toEqual({ items: [] });
  expectRefusal(await shell.run('serve', '--port', new URL(api.url).port), /in use. Choose another with --port/);
  expect([(await shell.run('token')).stdout, shell.has('spillway/token')]).toEqual(['sesame\n', false]);
});

it('prints a link that signs in once on a terminal, and none for a token that it was given', async ({ skip }) => {
  if (whyNoTerminal) skip(whyNoTerminal);
  // An empty variable gives no token, and must not turn the check off.
  const shell = new Shell({ SPILLWAY_TOKEN: '' });
  const server = onTerminal(shell, 'serve --port 0');
  const linked = new Caller(await urlOf(server), await server.printed(/Serving \S+\/#token=(\w+)\s/));
  const { token, file } = await shell.json<{ token: string; file: string }>('token');
  expect(file).toBe(join(shell.dir, 'spillway/token'));
  expect((await new Caller(linked.url, 'guess').send('/sign-in')).status).toBe(401);
  expect((await linked.send('/sign-in')).json).toEqual({ token });
  expect([(await linked.send('/sign-in')).status, (await linked.get('/runs')).status]).toEqual([401, 401]);
  expect(server.output.stdout).not.toContain(token);

  const printed = await onTerminal(shell, 'serve --port 0 --token sesame').printed(/^[^]*Serving \S+\s/);
  expect(printed).toContain('can see --token with ps');
  expect(printed).not.toMatch(/sesame|#token/);
});

it('lets anyone in with --no-token', async () => {
  const api = new Caller(await urlOf(new Shell().start('serve', '--port', '0', '--no-token')));
  expect((await api.get('/runs')).status).toBe(200);
});

it('will not leave loopback without a token', async () => {
  // The module is missing, so that no port would be opened even without the check.
  const refused = await new Shell().run('serve', 'missing.ts', '--host', '0.0.0.0', '--no-token');
  expectRefusal(refused, /not a loopback address.*--no-token/);
});

it('gives a worker probes, which stay up while it drains', async () => {
  const shell = new Shell();
  const worker = await shell.worker(module, '--port', '0');
  const api = await callerOf(shell, worker);
  const statuses = () =>
    Promise.all(['/healthz', '/readyz', '/api/v1/runs'].map(async (path) => (await api.send(path)).status));
  expect(await statuses()).toEqual([200, 200, 404]);
  const stranger = new Caller(api.url);
  expect([(await stranger.send('/readyz')).status, (await stranger.send('/metrics')).status]).toEqual([200, 401]);
  const client = await callerOf(shell, shell.start('serve', '--port', '0'));
  await client.post('/runs', { pipeline: 'gated', wait: false });
  await eventually(() => expect(shell.read('calls')).toContain('second'));
  worker.child.kill('SIGTERM');
  await worker.printed(/Draining/);
  expect(await statuses()).toEqual([200, 503, 404]);
  shell.write('open');
  expect((await worker.ended).status).toBe(0);
});

it('serves the probes of several processes on one port, with a label for each', async () => {
  const shell = new Shell();
  const parent = await shell.worker(module, '--port', '0', '--processes', '2');
  const api = await callerOf(shell, parent);
  await eventually(async () => {
    expect((await api.send('/readyz')).status).toBe(200);
    const { text } = await api.send('/metrics');
    for (const slot of [0, 1]) expect(text).toMatch(new RegExp(`^spillway_\\w+\\{process="${slot}"[,}]`, 'm'));
    const types = text.match(/^# TYPE .*/gm) ?? [];
    expect(new Set(types).size).toBe(types.length);
  });
  parent.child.kill('SIGTERM');
  expect((await parent.ended).status).toBe(0);
});

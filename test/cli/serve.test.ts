import { expect, it } from 'vitest';
import { Caller } from '../gateway/served.ts';
import { eventually, expectRefusal, fixture, onBothEngines, Shell, type Started } from './shell.ts';

const module = fixture('pipelines.ts');

async function callerOf(started: Started): Promise<Caller> {
  return new Caller(await started.printed(/http:\/\/127\.0\.0\.1:\d+/));
}

onBothEngines('serve', (newShell) => {
  it('runs pipelines, and answers a caller that is waiting when SIGTERM comes', async () => {
    const shell = newShell();
    const server = shell.start('serve', module, '--port', '0', '--json');
    const api = await callerOf(server);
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
    const waiting = (await callerOf(server)).post('/runs', { pipeline: 'gated' });
    await eventually(() => expect(shell.read('calls')).toContain('second'));
    server.child.kill('SIGTERM');
    expect(await waiting).toMatchObject({ status: 503, json: { error: { code: 'closed' } } });
    expect((await server.ended).status).toBe(0);
  });
});

it('takes its token from the environment, and says when its port is in use', async () => {
  const shell = new Shell({ SPILLWAY_TOKEN: 'sesame' });
  const api = await callerOf(shell.start('serve', '--port', '0'));
  expect((await api.get('/runs')).status).toBe(401);
  expect((await api.get('/runs', { headers: { authorization: 'Bearer sesame' } })).json).toEqual({ items: [] });
  expectRefusal(await shell.run('serve', '--port', new URL(api.url).port), /in use. Choose another with --port/);
});

it('will not leave loopback without a token', async () => {
  // The module is missing, so that no port would be opened even without the check.
  expectRefusal(await new Shell().run('serve', 'missing.ts', '--host', '0.0.0.0'), /not a loopback address.*--token/);
});

it('gives a worker probes, which stay up while it drains', async () => {
  const shell = new Shell();
  const worker = await shell.worker(module, '--port', '0');
  const api = await callerOf(worker);
  const statuses = () =>
    Promise.all(['/healthz', '/readyz', '/api/v1/runs'].map(async (path) => (await api.send(path)).status));
  expect(await statuses()).toEqual([200, 200, 404]);
  const client = await callerOf(shell.start('serve', '--port', '0'));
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
  const api = await callerOf(parent);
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

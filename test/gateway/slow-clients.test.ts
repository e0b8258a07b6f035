import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { GatewayOptions } from '@spillway/gateway';
import { pipeline, type Ref, type RunView } from 'spillway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Site } from '../support/harness.ts';
import { eventually, gate, gatewayOn } from './served.ts';

/** More than the system buffers on both ends of a connection. */
const size = 48_000_000;
const long = pipeline('long', (flow, length: Ref<number>) => flow.step('text', length, (n) => 'x'.repeat(n)));
const post = (body: string, length = body.length) =>
  `POST /api/v1/runs HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: ${length}\r\n\r\n${body}`;
const get = (path: string) => `GET ${path} HTTP/1.1\r\nhost: localhost\r\n\r\n`;
const longRun = post(`{"pipeline":"long","input":${size},"durable":false}`);

/** A server whose seconds the test counts off. */
async function serving(options: Partial<GatewayOptions> = {}) {
  const site = new Site(undefined);
  onTestFinished(() => site.close());
  const held = gate();
  const runtime = await site.worker([long, held.gated]);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const served = await gatewayOn(site, runtime, options);
  const send = (request: string): Socket => {
    const socket = connect(Number(new URL(served.api.url).port), '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(request);
    return socket;
  };
  return { ...held, ...served, site, runtime, send };
}

async function pass(seconds: number): Promise<void> {
  for (let second = 0; second < seconds; second++) await Promise.all([vi.advanceTimersByTime(1000), sleep(2)]);
}

/** Reads until it has `bytes` or the connection has closed, and resolves with how many it got. */
function take(socket: Socket, bytes: number): Promise<number> {
  return new Promise((resolve) => {
    let taken = 0;
    const stop = (): void => (socket.pause().off('data', count).off('close', stop), resolve(taken));
    const count = (piece: Buffer): void => void ((taken += piece.length) >= bytes && stop());
    if (socket.destroyed) stop();
    else socket.on('data', count).on('close', stop).resume();
  });
}

it('gives the place of a caller that has read nothing for 30 s to the next', async () => {
  const { api, send } = await serving({ maxRequests: 1 });
  await take(send(longRun), 1);
  const next = async () => (await api.post('/runs', { pipeline: 'long', input: 1 })).status;
  await pass(25);
  expect(await next()).toBe(429);
  await pass(30);
  expect(await next()).toBe(200);
});

it('drops one that reads nothing of an answer, a stream or a file for two minutes, though there is room', async () => {
  const { dashboard, runtime, send } = await serving();
  writeFileSync(join(dashboard, 'app.js'), Buffer.alloc(size));
  vi.spyOn(runtime, 'watch').mockImplementation(async function* () {
    yield await Promise.resolve({ id: 'x'.repeat(size), status: 'running' } as RunView);
  });
  const sockets = [longRun, get('/api/v1/runs/abc-0/watch'), get('/app.js')].map(send);
  await Promise.all(sockets.map((socket) => take(socket, 1)));
  await pass(300);
  for (const socket of sockets) expect(await take(socket, size / 2)).toBeLessThan(size / 2);
});

it('keeps a slow reader, and a caller that only waits for its run', async () => {
  const { api, send, reached, open } = await serving({ maxRequests: 2 });
  const waiting = api.post('/runs', { pipeline: 'gated' });
  await reached();
  const socket = send(longRun);
  let taken = 0;
  for (let round = 0; round < 8; round++) {
    taken += await take(socket, Math.min(size / 8, size - taken));
    await pass(20);
  }
  expect(taken).toBeGreaterThanOrEqual(size);
  open();
  expect((await waiting).json.value).toBe('through');
});

it('logs no error for a caller that leaves before its long answer', async () => {
  const { api, site, runtime, send } = await serving();
  const result = await runtime.run('long', 1_000_000);
  let answer = (): void => {};
  const run = vi.spyOn(runtime, 'run').mockReturnValue(new Promise((resolve) => (answer = () => resolve(result))));
  const socket = send(longRun);
  await eventually(() => expect(run).toHaveBeenCalled());
  socket.destroy();
  await eventually(() => expect(run.mock.calls[0]?.[2]?.signal?.aborted).toBe(true));
  answer();
  await api.send('/healthz');
  expect(site.logged('error')).toEqual([]);
});

it('hangs up on a caller with no token whose body goes on, once it has said why', async () => {
  const socket = (await serving({ token: 'sesame' })).send(post('{', 1e12));
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 401 /);
  await eventually(() => expect(socket.closed).toBe(true));
});

it('hangs up on a caller that sends over 32 requests without waiting for an answer', async () => {
  const { dashboard, send } = await serving();
  writeFileSync(join(dashboard, 'app.js'), 'x'.repeat(1000));
  expect(await take(send(get('/app.js').repeat(32)), 32_000)).toBeGreaterThanOrEqual(32_000);
  expect(await take(send(get('/app.js').repeat(33)), 1)).toBe(0);
});

it('asks the store once for all who ask at once whether it is ready', async () => {
  const { api, runtime, send } = await serving();
  let answer = (): void => {};
  const ready = vi.spyOn(runtime, 'ready').mockReturnValue(new Promise((resolve) => (answer = resolve)));
  const socket = send(get('/readyz').repeat(10));
  await eventually(() => expect(ready).toHaveBeenCalled());
  await api.send('/healthz');
  answer();
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 200 /);
  expect(ready).toHaveBeenCalledOnce();
});

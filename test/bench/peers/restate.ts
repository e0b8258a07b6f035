import './with-resolvers.ts';
import { once } from 'node:events';
import * as http2 from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { createEndpointHandler } from '@restatedev/restate-sdk';
import { play, type Client } from '../contest/system.ts';
import { ports, serve } from './restate-server.ts';
import { bench } from './restate-service.ts';

// Node's default windows of 64 KB, and 10 MB for a session, would throttle large values.
const windowBytes = 32 * 2 ** 20;
const roomy = { maxSessionMemory: 1024, settings: { initialWindowSize: windowBytes, maxFrameSize: 2 ** 20 } };
const json = { 'content-type': 'application/json' };

async function work() {
  const server = http2.createServer(roomy, createEndpointHandler({ services: [bench] }));
  server.on('session', (session) => session.setLocalWindowSize(windowBytes));
  await once(server.listen(ports.worker, '127.0.0.1'), 'listening');
  return { close: async () => server.close() };
}

async function register(): Promise<void> {
  const body = JSON.stringify({ uri: `http://127.0.0.1:${ports.worker}` });
  const response = await fetch(`http://127.0.0.1:${ports.admin}/deployments`, { method: 'POST', headers: json, body });
  if (!response.ok) throw new Error(await response.text());
}

/** The server listens before it is ready, and gives no one sign that it is. */
async function onceStarted(action: () => Promise<unknown>): Promise<unknown> {
  for (const deadline = Date.now() + 30_000; ; await sleep(100)) {
    try {
      return await action();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Plain HTTP/2, since Restate's own client is built on `fetch`, which costs several times as much for each call. */
async function connect(address: string): Promise<Client> {
  await onceStarted(register);
  const session = http2.connect(address, roomy);
  await once(session, 'connect');
  session.setLocalWindowSize(windowBytes);
  async function run(job: string, input: unknown): Promise<unknown> {
    const stream = session.request({ ':method': 'POST', ':path': `/bench/${job}`, ...json });
    const pieces: Buffer[] = [];
    let status: number | undefined;
    stream.on('response', (headers) => (status = headers[':status'])).on('data', (piece: Buffer) => pieces.push(piece));
    await once(stream.end(JSON.stringify(input)), 'end');
    const text = Buffer.concat(pieces).toString();
    if (status !== 200) throw new Error(`Restate answered ${status}: ${text}`);
    return JSON.parse(text);
  }
  await onceStarted(() => run('recommend', 0));
  return { run, close: async () => session.destroy() };
}

await play(() => ({ serve, work, connect }));

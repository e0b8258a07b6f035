import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Failure } from '@spillway/base';
import { recordFailure } from '@spillway/failures';
import { expect, onTestFinished } from 'vitest';

/** The record of what `call` rejects with. */
export function failureOf(call: PromiseLike<unknown>): Promise<Failure> {
  return Promise.resolve(call).then(
    () => expect.fail('The call succeeded.'),
    (error: unknown) => recordFailure(error, { path: 'p/call', attempt: 1, worker: 'w', at: Date.now() }),
  );
}

/** The URL of a server on loopback, which lasts until the test ends. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A server that gives every request the same answer. */
export function answering(status: number, body: unknown, headers: Record<string, string> = {}): Promise<string> {
  return serve((request, response) => {
    request.resume().on('end', () => {
      response.writeHead(status, { 'content-type': 'application/json', ...headers });
      response.end(typeof body === 'string' ? body : JSON.stringify(body));
    });
  });
}

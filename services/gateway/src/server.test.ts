import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { createServer, listen } from './server.ts';

const listening = { port: 0, token: 'sesame' };
const silent = { debug() {}, info() {}, warn() {}, error() {} };

it('answers 408 to a request that does not arrive in time, and looks for one every second', async () => {
  const app = createServer(listening, silent);
  onTestFinished(() => app.close());
  expect(app.server).toMatchObject({
    headersTimeout: 60_000,
    requestTimeout: 60_000,
    connectionsCheckingInterval: 1000,
  });
  Object.assign(app.server, { headersTimeout: 1, requestTimeout: 1 });
  const socket = connect(Number(new URL(await listen(app, listening)).port), '127.0.0.1');
  socket.write('GET /healthz HTTP/1.1\r\n');
  expect(await text(socket)).toMatch(/^HTTP\/1.1 408 .*"code":"timeout"/s);
});

import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { onTestFinished } from 'vitest';

/** Serves on loopback until the test ends, and gives the origin. */
export async function serve(listener: RequestListener | Server): Promise<string> {
  const server = (typeof listener === 'function' ? createServer(listener) : listener).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Answers with the request's method, URL, headers and body. */
export const echo: RequestListener = (request, response) => {
  const { method, url, headers } = request;
  void text(request).then((body) => response.end(JSON.stringify({ method, url, headers, body })));
};

/** Changes how `fetch` connects, until the test ends. */
export function useGlobalAgent(options: Agent.Options): void {
  const [before, agent] = [getGlobalDispatcher(), new Agent(options)];
  setGlobalDispatcher(agent);
  onTestFinished(async () => {
    setGlobalDispatcher(before);
    await agent.destroy();
  });
}

import { systemClock } from '@spillway/base';
import { afterEach } from 'vitest';
import { Link } from '../../libs/testing/src/engine/link.ts';
import { memoryEngine } from '../../libs/testing/src/engine/memory-engine.ts';
import { Server } from '../../libs/testing/src/engine/server.ts';
import { fairWeather } from '../../libs/testing/src/engine/weather.ts';
import { engineContract } from './engine-contract.ts';

const servers = new Map<string, Server>();
afterEach(() => servers.clear());

engineContract('the in-memory', async ({ namespace, leaseMs, maxBytes }) => {
  const server =
    servers.get(namespace) ??
    new Server({ clock: systemClock, weather: fairWeather(), maxRecordBytes: 64 * 1024, maxBytes, answerMs: 10_000 });
  servers.set(namespace, server);
  return memoryEngine(server, new Link('test', server, (callback) => callback()), leaseMs);
});

import { systemClock } from '@spillway/protocol';
import { afterEach } from 'vitest';
import { Link } from '../simulation/engine/link.ts';
import { memoryEngine } from '../simulation/engine/memory-engine.ts';
import { Server } from '../simulation/engine/server.ts';
import { fairWeather } from '../simulation/engine/weather.ts';
import { engineContract } from './engine-contract.ts';

const servers = new Map<string, Server>();
afterEach(() => servers.clear());

engineContract("the simulator's", async ({ namespace, leaseMs, maxBytes }) => {
  const server =
    servers.get(namespace) ??
    new Server({ clock: systemClock, weather: fairWeather(), maxRecordBytes: 64 * 1024, maxBytes, answerMs: 10_000 });
  servers.set(namespace, server);
  return memoryEngine(server, new Link('test', server, (callback) => callback()), leaseMs);
});

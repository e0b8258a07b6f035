import { openNatsEngine } from '@spillway/nats';
import { afterAll, beforeAll } from 'vitest';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { engineContract } from './engine-contract.ts';

let server: NatsServer;
beforeAll(async () => void (server = await startNats()), 300_000);
afterAll(() => server?.stop());

engineContract('NATS', (options) => openNatsEngine({ ...options, connection: server.url }));

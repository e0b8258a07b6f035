/** What an operator may do to a server that workers are using. */
import { appendFile, cp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { connect, type JetStreamManager } from 'nats';
import { onTestFinished } from 'vitest';
import type { NatsServer } from '../support/nats-server.ts';

export async function managerOf(server: NatsServer): Promise<JetStreamManager> {
  const connection = await connect({ servers: server.url });
  onTestFinished(() => connection.close());
  return connection.jetstreamManager();
}

/** Stops the server to copy its store. Resolves with a function that restarts it on that copy, once. */
export async function backUp(server: NatsServer): Promise<() => Promise<void>> {
  const copy = `${server.store}-backup`;
  // A clean stop first, so that the consumers' state is on disk too.
  await server.restart();
  await server.kill();
  await cp(server.store, copy, { recursive: true });
  await server.restart();
  return async () => {
    await server.kill();
    await rm(server.store, { recursive: true });
    await rename(copy, server.store);
    await server.restart();
  };
}

export async function setMaxPayload(server: NatsServer, bytes: number): Promise<void> {
  await appendFile(join(server.store, '../server.conf'), `max_payload: ${bytes}\n`);
  await server.restart();
}

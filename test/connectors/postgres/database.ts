import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import pg from 'pg';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished } from 'vitest';
import { startPostgres, type PostgresServer } from '../../support/postgres-server.ts';

export interface TestDatabase extends Pick<PostgresServer, 'url' | 'sql'> {
  /** A connection that stays in its transaction, with its locks, until it is ended or the test is over. */
  holding(statements: string): Promise<pg.Client>;
  /** Waits until the connectors have so many connections that meet `condition` in `pg_stat_activity`. */
  untilConnections(count: number, condition?: string): Promise<void>;
}

/** A server with pgvector for this file, whose schema `public` is empty in each test. */
export function useDatabase(): TestDatabase {
  let server: PostgresServer;
  // The first start may have to fetch the server.
  beforeAll(async () => void (server = await startPostgres({ pgvector: true })), 480_000);
  afterAll(() => server?.stop());
  beforeEach(async () => {
    await server.sql(`
      SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'spillway';
      ALTER ROLE postgres RESET ALL;
      DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE EXTENSION vector`);
  });
  return {
    get url() {
      return server.url;
    },
    sql: (text, values) => server.sql(text, values),
    async holding(statements) {
      const client = new pg.Client(server.url).on('error', () => {});
      onTestFinished(() => client.end());
      await client.connect();
      await client.query(`BEGIN; ${statements}`);
      return client;
    },
    async untilConnections(count, condition = 'true') {
      const query = `SELECT FROM pg_stat_activity WHERE application_name = 'spillway' AND ${condition}`;
      await expect.poll(async () => (await server.sql(query)).length, { timeout: 20_000 }).toBe(count);
    },
  };
}

export function closedLater<T extends { close(): Promise<void> }>(connector: T): T {
  onTestFinished(() => connector.close());
  return connector;
}

export async function allRows<Row>(rows: AsyncIterable<Row>): Promise<Row[]> {
  const all: Row[] = [];
  for await (const row of rows) all.push(row);
  return all;
}

/** The URL of a relay to the server. A connection is cut in place of any answer for which `cuts` is true. */
export async function relayTo(url: string, cuts: (answer: Buffer) => boolean): Promise<string> {
  const target = new URL(url);
  const serverPort = Number(target.port);
  target.port = String(
    await listening((near) => {
      const far = connect(serverPort, '127.0.0.1').on('error', () => {});
      near.on('close', () => far.destroy()).pipe(far);
      far
        .on('data', (answer: Buffer) => (cuts(answer) ? near.destroy() : near.write(answer)))
        .on('close', () => near.end());
    }),
  );
  return target.href;
}

/** The port of a server on loopback that lasts as long as the test. */
export async function listening(onConnection: (socket: Socket) => void): Promise<number> {
  const server = createServer((socket) => onConnection(socket.on('error', () => {}))).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return (server.address() as AddressInfo).port;
}

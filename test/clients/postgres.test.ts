import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { startPostgres, type PostgresServer } from '../support/postgres-server.ts';
import { failureOf } from './calls.ts';

let server: PostgresServer;

function client(config: pg.ClientConfig = {}): pg.Client {
  const { username: user, password, hostname: host } = new URL(server.url);
  const made = new pg.Client({ host, port: server.port, user, password, database: 'postgres', ...config });
  onTestFinished(() => made.end());
  return made.on('error', () => {});
}

async function connected(config?: pg.ClientConfig): Promise<pg.Client> {
  const made = client(config);
  await made.connect();
  return made;
}

// The first start may have to fetch the server.
beforeAll(async () => {
  server = await startPostgres();
  const admin = new pg.Client(server.url);
  await admin.connect();
  await admin.query(`
    CREATE TABLE films (id int PRIMARY KEY, votes int NOT NULL);
    INSERT INTO films VALUES (1, 0), (2, 0);
    CREATE ROLE guest LOGIN PASSWORD 'guest';
    CREATE ROLE crowded LOGIN PASSWORD 'crowded' CONNECTION LIMIT 0`);
  await admin.end();
}, 300_000);
afterAll(() => server.stop());

describe('An error of pg', () => {
  it.for([
    ['INSERT INTO films VALUES (1, 0)', 'invalidData', '23505'],
    ["SELECT 'many'::int", 'invalidData', '22P02'],
    ['SELEC 1', 'logic', '42601'],
    ['SELECT * FROM flims', 'logic', '42P01'],
    ['SET ROLE guest; SELECT * FROM films', 'permissionDenied', '42501'],
    ['SET statement_timeout = 20; SELECT pg_sleep(10)', 'timeout', '57014'],
    ['SELECT pg_terminate_backend(pg_backend_pid())', 'network', '57P01'],
  ] as const)('from %s is %s', async ([sql, kind, code]) => {
    expect(await failureOf((await connected()).query(sql))).toMatchObject({ kind, code });
  });

  it('is logic for too few parameters, though its class is that of connections', async () => {
    const query = (await connected()).query('SELECT $1::int, $2::int', [1]);

    expect(await failureOf(query)).toMatchObject({ kind: 'logic', code: '08P01' });
  });

  it('keeps the constraint and the detail', async () => {
    const { fields } = await failureOf((await connected()).query('INSERT INTO films VALUES (1, 0)'));

    expect(fields).toMatchObject({ constraint: 'films_pkey', detail: 'Key (id)=(1) already exists.' });
  });

  it.for([
    [{ password: 'wrong' }, 'permissionDenied', '28P01'],
    [{ database: 'missing' }, 'notFound', '3D000'],
    [{ user: 'crowded', password: 'crowded' }, 'network', '53300'],
  ] as const)('from connecting with %j is %s', async ([config, kind, code]) => {
    expect(await failureOf(client(config).connect())).toMatchObject({ kind, code });
  });

  it('is network for a deadlock', async () => {
    const [a, b] = [await connected({ options: '-c deadlock_timeout=20' }), await connected()];
    await a.query('BEGIN; SELECT FROM films WHERE id = 1 FOR UPDATE');
    await b.query('BEGIN; SELECT FROM films WHERE id = 2 FOR UPDATE');

    const both = Promise.all([a, b].map((each) => each.query('SELECT FROM films FOR UPDATE')));

    expect(await failureOf(both)).toMatchObject({ kind: 'network', code: '40P01' });
  });

  it('is network for a serialization failure, and timeout for a lock that is not given', async () => {
    const [a, b] = [await connected(), await connected()];
    const vote = 'UPDATE films SET votes = votes + 1';
    await a.query('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM films');
    await b.query(vote);

    expect(await failureOf(a.query(vote))).toMatchObject({ kind: 'network', code: '40001' });
    await a.query(`ROLLBACK; BEGIN; ${vote}`);
    expect(await failureOf(b.query(`SET lock_timeout = 20; ${vote}`))).toMatchObject({
      kind: 'timeout',
      code: '55P03',
    });
  });

  it('is network when the connection drops, and for the next query, though neither has a code', async () => {
    let near: Socket | undefined;
    const relay = createServer((socket) => {
      const far = connect(server.port, '127.0.0.1').on('error', () => {});
      (near = socket)
        .on('error', () => {})
        .pipe(far)
        .pipe(socket);
    }).listen(0, '127.0.0.1');
    await once(relay, 'listening');
    onTestFinished(() => void relay.close());
    const db = await connected({ port: (relay.address() as AddressInfo).port });

    near?.unpipe().resume().end();
    const failures = [await failureOf(db.query('SELECT 1')), await failureOf(db.query('SELECT 1'))];

    expect(failures).toMatchObject([
      { kind: 'network', message: 'Connection terminated unexpectedly' },
      { kind: 'network', message: 'Client has encountered a connection error and is not queryable' },
    ]);
  });

  it("is timeout for each of the client's and the pool's own time limits", async () => {
    const mute = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
    await once(mute, 'listening');
    const unanswered = { host: '127.0.0.1', port: (mute.address() as AddressInfo).port, connectionTimeoutMillis: 30 };
    const full = new pg.Pool({ connectionString: server.url, max: 1 });
    const held = await full.connect();
    full.options.connectionTimeoutMillis = 30;
    onTestFinished(() => (mute.close(), held.release(), full.end()));

    const failures = await Promise.all([
      failureOf(client(unanswered).connect()),
      failureOf(new pg.Pool({ ...unanswered, user: 'u' }).connect()),
      failureOf(full.connect()),
      failureOf((await connected()).query({ text: 'SELECT pg_sleep(5)', query_timeout: 30 } as pg.QueryConfig)),
    ]);

    expect(failures.map(({ kind, message }) => `${kind}: ${message}`)).toEqual([
      'timeout: timeout expired',
      'timeout: Connection terminated due to connection timeout',
      'timeout: timeout exceeded when trying to connect',
      'timeout: Query read timeout',
    ]);
  });

  it('keeps no password of a connection string that a handler quotes', async () => {
    const refused = client({ database: 'missing' }).connect();

    const failure = await failureOf(refused.catch((cause) => Promise.reject(new Error(`No ${server.url}`, { cause }))));

    expect(failure).toMatchObject({
      kind: 'notFound',
      message: `No postgres://[redacted]@127.0.0.1:${server.port}/postgres`,
    });
    expect(JSON.stringify(failure)).not.toContain(new URL(server.url).password);
  });

  it('is network while the server shuts down, and when it is gone', async () => {
    const running = failureOf((await connected()).query('SELECT pg_sleep(30)'));
    const watcher = await connected();
    const sleeping = "SELECT FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(30)' AND wait_event = 'PgSleep'";
    await expect.poll(async () => (await watcher.query(sleeping)).rowCount, { timeout: 20_000 }).toBe(1);

    await server.stop();

    expect(await running).toMatchObject({ kind: 'network', code: '57P01' });
    expect(await failureOf(client().connect())).toMatchObject({ kind: 'network', code: 'ECONNREFUSED' });
  });
});

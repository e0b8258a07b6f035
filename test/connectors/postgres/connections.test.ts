import { inspect } from 'node:util';
import { postgresLookup, postgresSink, type PostgresLookupOptions } from 'spillway/connectors';
import { beforeEach, expect, it } from 'vitest';
import { startProcess } from '../../support/processes.ts';
import { closedLater, listening, useDatabase } from './database.ts';

const db = useDatabase();

const lookupIn = (options?: Partial<PostgresLookupOptions>) =>
  closedLater(postgresLookup({ url: db.url, table: 'films', ...options }));
const runScript = (script: string) => startProcess(process.execPath, ['--input-type=module', '-e', script]).ended;
const found = new Map([[1, { id: 1 }]]);
const waiting = "wait_event_type = 'Lock'";

beforeEach(async () => void (await db.sql('CREATE TABLE films (id int PRIMARY KEY); INSERT INTO films VALUES (1)')));

it('loads the client only when a connector is made', async () => {
  const { status, stdout } = await runScript(`
    import { createRequire } from 'node:module';
    import { postgresSink } from 'spillway/connectors';
    const require = createRequire(import.meta.url);
    const report = () => console.log(require.resolve('pg') in require.cache);
    report();
    postgresSink({ url: '${db.url}', table: 'films' });
    process.on('exit', report);`);
  expect({ status, stdout }).toEqual({ status: 0, stdout: 'false\ntrue\n' });
});

it('leaves nothing that keeps a process alive, after an answer or a refused login', async () => {
  const { status, stdout } = await runScript(`
    import { postgresLookup, postgresSource } from 'spillway/connectors';
    const url = '${db.url}';
    await postgresLookup({ url: url.replace(/:[\\w-]+@/, '@'), table: 'films' }).getMany([1]).catch((error) => console.log(error.kind));
    await postgresLookup({ url, table: 'films' }).getMany([1]);
    for await (const row of postgresSource({ url, query: 'TABLE films' })());
    console.log(process.getActiveResourcesInfo().filter((name) => /TCP|Timeout/.test(name)));`);
  expect({ status, stdout }).toEqual({ status: 0, stdout: 'permissionDenied\n[]\n' });
});

it('connects again after the server has dropped an idle connection, and after close', async () => {
  const lookup = lookupIn();
  await lookup.getMany([1]);
  await db.sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'spillway'");
  await db.untilConnections(0);
  expect(await lookup.getMany([1])).toEqual(found);
  await lookup.close();
  expect(await lookup.getMany([1])).toEqual(found);
});

it('opens no more than maxConnections, lets a waiting call be aborted, and finishes the others before it closes', async () => {
  const lookup = lookupIn({ maxConnections: 2 });
  const holder = await db.holding('LOCK films');
  const calls = [1, 2, 3, 4].map(() => lookup.getMany([1]));
  const controller = new AbortController();
  const aborted = lookup.getMany([1], controller);
  await db.untilConnections(2, waiting);

  controller.abort('Stopped.');
  await expect(aborted).rejects.toBe('Stopped.');
  await Promise.all([lookup.close(), holder.end()]);

  expect(await Promise.all(calls)).toEqual([found, found, found, found]);
  await db.untilConnections(0);
});

it('gives up on a statement after timeoutMs, and stops it', async () => {
  await db.holding('LOCK films');
  await expect(lookupIn({ timeoutMs: 1000 }).getMany([1])).rejects.toMatchObject({
    kind: 'network',
    message: expect.stringContaining('no answer in 1000 ms'),
  });
  await db.untilConnections(0);
});

it('gives up on a server that never greets it', async () => {
  const url = `postgres://127.0.0.1:${await listening((socket) => socket.resume())}`;
  await expect(lookupIn({ url, timeoutMs: 100 }).getMany([1])).rejects.toMatchObject({
    kind: 'network',
    message: expect.stringContaining('no answer in 100 ms'),
  });
});

it('keeps the user and the password out of a refused login', async () => {
  const url = db.url.replace(/\/\/.*@/, '//someone:hunter2@');
  const error = await lookupIn({ url })
    .getMany([1])
    .catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({ kind: 'permissionDenied', code: '28P01' });
  expect(inspect(error, { depth: 9 })).not.toMatch(/someone|hunter2/);
});

it('does not go on without the TLS that the URL asks for', async () => {
  await expect(lookupIn({ url: `${db.url}?sslmode=verify-full` }).getMany([1])).rejects.toMatchObject({
    kind: 'permissionDenied',
  });
});

it('leaves a connection that takes no writes, so that a retry reaches a new primary', async () => {
  const sink = closedLater(postgresSink({ url: db.url, table: 'films' }));
  await db.sql('ALTER ROLE postgres SET default_transaction_read_only = on');
  const refusal = await sink([{ id: 2 }]).catch((error: unknown) => error);
  await db.sql('BEGIN READ WRITE; ALTER ROLE postgres RESET ALL; COMMIT');

  expect(refusal).toMatchObject({ kind: 'permissionDenied', code: '25006' });
  await sink([{ id: 2 }]);
  expect(await db.sql('TABLE films')).toHaveLength(2);
});

it.for<[object, string]>([
  [{ url: undefined }, 'url is not set'],
  [{ url: 'mysql://db/films' }, 'url must be like'],
  [{ url: 'postgres://me:12/hunter2@db/films' }, 'url must be like'],
  [{ table: '' }, 'table must be text'],
  [{ timeoutMs: 0 }, 'timeoutMs must be a whole number'],
  [{ columns: [] }, 'columns must be a list'],
  [{ keys: ['id'] }, 'there is no option keys'],
])('refuses the options %o at once', ([options, message]) => {
  expect(() => lookupIn(options)).toThrow(message);
  expect(() => lookupIn(options)).not.toThrow('hunter2');
});

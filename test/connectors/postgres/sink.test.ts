import { pipeline, type Ref } from 'spillway';
import { postgresSink, type PostgresSinkOptions } from 'spillway/connectors';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { onBothEngines } from '../../support/harness.ts';
import { startProcess, type Started } from '../../support/processes.ts';
import { closedLater, relayTo, useDatabase } from './database.ts';

const db = useDatabase();

const sinkTo = (options?: Partial<PostgresSinkOptions>) =>
  closedLater(postgresSink({ url: db.url, table: 'films', ...options }));
const films = () => db.sql('SELECT * FROM films ORDER BY id');
const ids = (count: number): number[] => Array.from({ length: count }, (_, id) => id);

const waiting = "wait_event_type = 'Lock'";

function writingInChild(timeoutMs: number): Started {
  const script = `
    import { postgresSink } from 'spillway/connectors';
    await postgresSink({ url: '${db.url}', table: 'films', timeoutMs: ${timeoutMs} })([{ id: 1 }, { id: 2 }]);`;
  const started = startProcess(process.execPath, ['--input-type=module', '-e', script]);
  onTestFinished(() => void started.child.kill('SIGKILL'));
  return started;
}

/** Cuts the connection when the server says for the first time that it has committed. */
function losingFirstCommit(): Promise<string> {
  let commits = 0;
  return relayTo(db.url, (answer) => answer.includes('COMMIT\0') && ++commits === 1);
}

beforeEach(async () => {
  await db.sql(`
    CREATE TABLE films (id int PRIMARY KEY, title text DEFAULT 'untitled', votes int CHECK (votes >= 0));
    CREATE TABLE writes (id int);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO writes VALUES (NEW.id); RETURN NEW; END';
    CREATE TRIGGER noted AFTER INSERT OR UPDATE ON films FOR EACH ROW EXECUTE FUNCTION note()`);
});

it('inserts new keys, updates known ones, and leaves a row alone that would not change', async () => {
  const sink = sinkTo();
  await sink([
    { id: 1, title: 'Up', votes: null },
    { id: 2, title: 'Jaws', votes: 2 },
  ]);
  await sink([
    { id: 1, title: 'Up', votes: null },
    { id: 2, title: 'Jaws', votes: null },
    { id: 3, title: 'Big', votes: 3 },
  ]);

  expect(await films()).toEqual([
    { id: 1, title: 'Up', votes: null },
    { id: 2, title: 'Jaws', votes: null },
    { id: 3, title: 'Big', votes: 3 },
  ]);
  expect((await db.sql('SELECT id FROM writes ORDER BY id')).map(({ id }) => id)).toEqual([1, 2, 2, 3]);
});

it('takes the last of the rows with one key, however that is spelled', async () => {
  await sinkTo()([
    { id: 1, votes: 1 },
    { id: '01', votes: 2 },
    { id: 1n, votes: 3 },
  ]);
  expect(await films()).toEqual([{ id: 1, title: 'untitled', votes: 3 }]);
});

it('gives a column that a row lacks its default, or keeps its value', async () => {
  await db.sql("INSERT INTO films VALUES (1, 'Up', 1), (2, 'Jaws', 2)");
  await sinkTo()([
    { id: 1, votes: 10 },
    { id: 2, title: undefined },
    { id: 3, title: 'Old', votes: 3 },
    { id: 4, votes: 4 },
    { id: '03', title: 'Big' },
    { id: 5, title: null },
  ]);

  expect(await films()).toEqual([
    { id: 1, title: 'Up', votes: 10 },
    { id: 2, title: 'Jaws', votes: 2 },
    { id: 3, title: 'Big', votes: 3 },
    { id: 4, title: 'untitled', votes: 4 },
    { id: 5, title: null, votes: null },
  ]);
});

it('writes nothing of a batch with a bad row, and goes on with the same connection', async () => {
  const sink = sinkTo();
  await expect(
    sink([
      { id: 1, title: 'Up' },
      { id: 2, votes: -1 },
    ]),
  ).rejects.toMatchObject({
    kind: 'invalidData',
    code: '23514',
    cause: { constraint: 'films_votes_check' },
  });
  await db.untilConnections(1, "state = 'idle'");
  await sink([{ id: 3 }]);
  expect(await films()).toMatchObject([{ id: 3 }]);
});

it('writes a batch of more values than a statement may have parameters', async () => {
  await sinkTo()(ids(25_000).map((id) => ({ id, title: 'x', votes: 2 })));
  expect(await db.sql('SELECT sum(votes)::int FROM films')).toEqual([{ sum: 50_000 }]);
});

it('takes any name for a schema, a table or a column, and a key of several columns', async () => {
  await db.sql(
    `CREATE SCHEMA "A b"; CREATE TABLE "A b"."x""; y.z" ("order" int, "$1" text, "a""b" text, "constructor" text, UNIQUE ("order", "$1"))`,
  );
  onTestFinished(async () => void (await db.sql('DROP SCHEMA "A b" CASCADE')));
  const key = ['order', '$1'];
  await sinkTo({ schema: 'A b', table: 'x"; y.z', key })([{ order: 1, $1: 'a', 'a"b': 'old' }]);
  await sinkTo({ table: 'A b.x"; y.z', key })([{ order: 1, $1: 'a', 'a"b': "'); --" }]);

  expect(await db.sql('SELECT * FROM "A b"."x""; y.z"')).toEqual([
    { order: 1, $1: 'a', 'a"b': "'); --", constructor: null },
  ]);
});

it('refuses a field that is no column, until the table has it or columns leaves it out', async () => {
  const sink = sinkTo();
  const rows = [{ id: 1, title: 'Up', year: 2009 }];
  await expect(sink(rows)).rejects.toMatchObject({ kind: 'invalidData', message: expect.stringContaining('"year"') });
  await sinkTo({ columns: ['title'] })(rows);
  await db.sql('ALTER TABLE films ADD year int');
  await sink(rows);
  expect(await films()).toEqual([{ id: 1, title: 'Up', votes: null, year: 2009 }]);
});

it.for([[{ title: 'Up' }], [{ id: null }], [null], [7]])('refuses the row %o, which has no key', async (rows) => {
  await expect(sinkTo()(rows as object[])).rejects.toMatchObject({ kind: 'invalidData' });
});

it("takes a trigger's refusal for bad data", async () => {
  await db.sql("CREATE OR REPLACE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''No.''; END'");
  await expect(sinkTo()([{ id: 1 }])).rejects.toMatchObject({ kind: 'invalidData', code: 'P0001' });
});

it.for<[Partial<PostgresSinkOptions>, string]>([
  [{ table: 'Films' }, 'letter case counts'],
  [{ table: 'writes' }, 'it has no primary key'],
  [{ key: 'title' }, 'a primary key or a unique index'],
  [{ key: 'ID' }, 'key names "ID", which is no column. It has "id", "title", "votes".'],
  [{ columns: ['year'] }, 'columns names "year"'],
  [{ ledger: 'missing' }, '"missing" does not exist'],
])('fails for good with %o, which no row can mend', async ([options, message]) => {
  await expect(sinkTo(options)([{ id: 1, title: 'Up' }], { idempotencyKey: 'k' })).rejects.toMatchObject({
    kind: 'definition',
    message: expect.stringContaining(message),
  });
});

it.for([
  ['the same columns', (id: number, turn: number) => ({ id, votes: turn })],
  [
    'different columns',
    (id: number, turn: number) => ((id + turn) % 2 ? { id, votes: turn } : { id, title: `${turn}` }),
  ],
] as const)('does not deadlock on batches that have the same keys in opposite orders, and %s', async ([, rowOf]) => {
  // Each row takes a while, so that the batches overlap.
  await db.sql(`
    CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.002); RETURN NEW; END';
    CREATE TRIGGER slow BEFORE INSERT ON films FOR EACH ROW EXECUTE FUNCTION slow()`);
  const sinks = [sinkTo(), sinkTo()];

  await Promise.all(
    ids(8).map((turn) => sinks[turn % 2]?.((turn % 2 ? ids(30) : ids(30).reverse()).map((id) => rowOf(id, turn)))),
  );

  expect(await films()).toHaveLength(30);
});

describe('A batch that waits for a lock', () => {
  it('is stopped on the server when it is aborted', async () => {
    const holder = await db.holding('INSERT INTO films VALUES (1)');
    const controller = new AbortController();
    const outcome = sinkTo()([{ id: 1 }, { id: 2 }], controller).catch((error: unknown) => error);
    await db.untilConnections(1, waiting);

    controller.abort('Stopped.');

    expect(await outcome).toBe('Stopped.');
    await db.untilConnections(0);
    await holder.end();
    expect(await films()).toEqual([]);
  });

  it('is not written later if its process is killed', async () => {
    const holder = await db.holding('INSERT INTO films VALUES (1)');
    const { child, ended } = writingInChild(60_000);
    await db.untilConnections(1, waiting);

    child.kill('SIGKILL');
    await ended;
    await holder.end();

    await db.untilConnections(0);
    expect(await films()).toEqual([]);
  });
});

it('is not held up for good by the locks of a frozen process', async () => {
  const holder = await db.holding('INSERT INTO films VALUES (1)');
  const { child, ended } = writingInChild(10_000);
  await db.untilConnections(1, waiting);
  child.kill('SIGSTOP');
  await holder.end();

  await db.untilConnections(1, "state = 'idle in transaction'");
  await sinkTo()([{ id: 1, votes: 7 }]);

  child.kill('SIGCONT');
  expect((await ended).status).toBe(1);
  expect(await films()).toMatchObject([{ id: 1, votes: 7 }]);
});

it('with a ledger, does not repeat a batch whose rows were deleted after its unclear commit', async () => {
  await db.sql('CREATE TABLE batches (key text PRIMARY KEY, at timestamptz DEFAULT now())');
  const sink = sinkTo({ url: await losingFirstCommit(), ledger: 'batches' });
  await expect(sink([{ id: 1 }], { idempotencyKey: 'a' })).rejects.toMatchObject({ kind: 'network' });
  expect(await db.sql('DELETE FROM films RETURNING id')).toEqual([{ id: 1 }]);

  await sink([{ id: 1 }], { idempotencyKey: 'a' });
  await expect(sink([{ id: 2, votes: -1 }], { idempotencyKey: 'b' })).rejects.toMatchObject({ kind: 'invalidData' });
  await sink([{ id: 2 }], { idempotencyKey: 'b' });

  expect(await films()).toMatchObject([{ id: 2 }]);
  await expect(sink([{ id: 3 }])).rejects.toMatchObject({ code: 'NO_IDEMPOTENCY_KEY' });
});

onBothEngines('In a pipeline, the sink', (it) => {
  type Films = Ref<{ id: number; title?: string; votes?: number }[]>;

  it('writes each row once, though the answer to a commit is lost', async ({ site }) => {
    const sink = sinkTo({ url: await losingFirstCommit() });
    const saving = pipeline('saving', (flow, rows: Films) =>
      flow.sink('save', rows, sink, { batchSize: 10, retryOn: ['network'], maxRetries: 1 }),
    );

    const { status, value } = await site.run(
      saving,
      ids(30).map((id) => ({ id, votes: id })),
    );

    expect({ status, value }).toEqual({ status: 'succeeded', value: { written: 30 } });
    expect(await db.sql('SELECT count(*)::int FROM writes')).toEqual([{ count: 30 }]);
  });

  it('lets bisect set the bad rows apart', async ({ site }) => {
    const sink = sinkTo();
    const saving = pipeline('saving', (flow, rows: Films) =>
      flow.sink('save', rows, sink, { bisect: true, onError: 'deadLetter' }),
    );
    const rows = ids(20).map((id) => ({ id, title: id === 3 ? '\0' : 'x', votes: id === 11 ? -1 : 0 }));

    expect(await site.run(saving, rows)).toMatchObject({ status: 'degraded', value: { written: 18 } });
    expect((await site.letters()).map(({ failure }) => failure.code).sort()).toEqual(['23514', 'INVALID_VALUE']);
    expect(await films()).toHaveLength(18);
  });

  it.for([
    ['a wrong password', () => ({ url: db.url.replace(/:[\w-]+@/, ':wrong@') })],
    ['a missing table', () => ({ table: 'missing' })],
    ['a missing database', () => ({ url: `${db.url}_missing` })],
    ['a dead server', async () => ({ url: await relayTo(db.url, () => true) })],
  ] as const)('is called once under bisect for %s', async ([, optionsOf], { site }) => {
    const sink = sinkTo(await optionsOf());
    let calls = 0;
    const saving = pipeline('saving', (flow, rows: Films) =>
      flow.sink('save', rows, (batch, ctx) => (calls++, sink(batch, ctx)), { bisect: true }),
    );

    await site.fail(
      saving,
      ids(8).map((id) => ({ id })),
    );

    expect(calls).toBe(1);
  });
});

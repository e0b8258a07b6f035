import assert from 'node:assert/strict';
import { DuckDBInstance, type DuckDBConnection, type DuckDBPreparedStatement } from '@duckdb/node-api';
import { pipeline, type Ref, type Runtime } from 'spillway';
import { redisLookup } from 'spillway/connectors';
import { loadSql } from 'spillway/sql';
import { startRedis } from '../support/redis-server.ts';
import { median, Rig, timed, whole } from './rig.ts';

const modules = ['examples/recommend-sql/recommend.sql', 'examples/recommend-sql/twin.ts'];
const ms = (value: number) => `${Number(value.toPrecision(3))} ms`;

/** The median time of each contestant. They take turns, so that what else the machine does falls on all alike. */
async function inTurns(rounds: number, contestants: readonly (() => Promise<number>)[]): Promise<number[]> {
  const times = contestants.map((): number[] => []);
  // The first two rounds warm up.
  for (let round = -2; round < rounds; round++) {
    for (const [at, contestant] of contestants.entries()) {
      const time = await contestant();
      if (round >= 0) times[at]?.push(time);
    }
  }
  return times.map(median);
}

function compared([inSql = NaN, twin = NaN, bare = NaN]: readonly number[]): string {
  return `SQL ${ms(inSql)}, twin ${ms(twin)}, bare DuckDB ${ms(bare)}, ratio ${(inSql / (twin + bare)).toFixed(2)}`;
}

async function onDuckDb<T>(use: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
  const instance = await DuckDBInstance.create(':memory:', { threads: '1' });
  return use(await instance.connect()).finally(() => instance.closeSync());
}

/** The example's SELECTs, prepared, on tables of the same sizes that are already in DuckDB. */
async function bareSelects(connection: DuckDBConnection): Promise<() => Promise<void>> {
  await connection.run(`
    CREATE TABLE request AS SELECT 1::BIGINT AS user_id, 'Alien' AS liked;
    CREATE TABLE shown AS SELECT 1::BIGINT AS user_id, range AS film_id FROM range(20);
    CREATE TABLE unseen AS SELECT range AS id, 'The title of film ' || range AS title FROM range(60);
    CREATE TABLE features AS SELECT id, 'Drama' AS genre, id / 7 AS rating, id * 1000 AS votes FROM unseen;
    CREATE TABLE scored AS SELECT id, title, genre, rating AS score FROM unseen JOIN features USING (id);
    CREATE TABLE top AS SELECT id FROM unseen LIMIT 5`);
  const selects = [
    ['SELECT s.film_id FROM request r JOIN shown s ON r.user_id = s.user_id', 20],
    ['SELECT u.id, u.title, f.genre, f.rating, f.votes FROM unseen u LEFT JOIN features f ON u.id = f.id', 60],
    ['SELECT id, title, genre, score FROM scored ORDER BY score DESC, id', 60],
    ['SELECT r.user_id, t.id FROM request r, top t', 5],
  ] as const;
  const prepared: { statement: DuckDBPreparedStatement; count: number }[] = [];
  for (const [text, count] of selects) prepared.push({ statement: await connection.prepare(text), count });
  return async () => {
    for (const { statement, count } of prepared)
      assert.equal((await statement.runAndReadAll()).getRowObjectsJS().length, count);
  };
}

const requests = 25;
let nextUser = 0;

/** Each request is from a new user who has seen 20 films, and a round ends when the last background write is stored. */
async function recommendations(runtime: Runtime, url: string, durable: boolean): Promise<string> {
  const shown = redisLookup<unknown[]>({ url, prefix: 'shown:', list: true });
  let expected: unknown;
  const round = (name: string) => async () => {
    const users = Array.from({ length: requests }, () => ++nextUser);
    await shown.putMany(
      users.flatMap((user) => Array.from({ length: 20 }, (_, film) => [user, { film_id: film }] as const)),
    );
    const time = await timed(async () => {
      for (const user_id of users) {
        const { status, value } = await runtime.run(name, [{ user_id, liked: 'Alien' }], { durable });
        assert.deepEqual([status, value], ['succeeded', (expected ??= value)]);
      }
      const isStored = async () => (await shown.getMany([nextUser])).get(nextUser)?.length === 25;
      for (let tries = 0; !(await isStored()); tries++) assert.ok(tries < 100_000, 'The background write never came.');
    });
    return time / requests;
  };

  await runtime.run('load_features', undefined);
  return onDuckDb(async (connection) => {
    const selects = await bareSelects(connection);
    const bareRound = () =>
      timed(async () => {
        for (let count = 0; count < requests; count++) await selects();
      }).then((time) => time / requests);
    return compared(await inTurns(9, [round('recommend'), round('recommend-twin'), bareRound]));
  }).finally(() => shown.close());
}

/** The twin reads its Redis's address once, when it is imported, so both kinds of run share one server. */
async function example(): Promise<string> {
  const redis = await startRedis();
  process.env.REDIS_URL = redis.url;
  return Rig.use('embedded', async (rig) => {
    const runtime = await rig.client({ modules });
    const durable = await recommendations(runtime, redis.url, true);
    return `durable: ${durable}. Not durable: ${await recommendations(runtime, redis.url, false)}`;
  }).finally(() => redis.stop());
}

const select =
  'SELECT id, upper(title) AS title, rating * 2 AS score FROM films WHERE id % 2 = 0 ORDER BY score DESC, id';

/** A run that is not durable, with its input and result, beside the same in TypeScript and the SELECT on rows that DuckDB has. */
async function oneSelect(count: number, repeats: number, rounds: number): Promise<string> {
  const films = Array.from({ length: count }, (_, id) => ({
    id,
    title: `The title of film ${id}`,
    rating: (id % 97) / 8,
  }));
  const inTypeScript = (rows: typeof films) =>
    rows
      .filter(({ id }) => id % 2 === 0)
      .map(({ id, title, rating }) => ({ id, title: title.toUpperCase(), score: rating * 2 }))
      .sort((a, b) => b.score - a.score || a.id - b.id);
  const twin = pipeline('twin', (flow, rows: Ref<typeof films>) => flow.step('select', rows, inTypeScript));
  const program = await loadSql(`DEFINE INPUT TABLE films (id INT, title VARCHAR, rating DOUBLE); ${select}`);
  const expected = inTypeScript(films);
  const checked = (work: () => Promise<unknown>) => async () => {
    let rows: unknown;
    const time = await timed(async () => {
      for (let done = 0; done < repeats; done++) rows = await work();
    });
    assert.deepEqual(rows, expected);
    return time / repeats;
  };

  return Rig.use('embedded', async (rig) => {
    const runtime = await rig.client({ pipelines: [...program.pipelines, twin] });
    const run = (name: string) => checked(async () => (await runtime.run(name, films, { durable: false })).value);
    return onDuckDb(async (connection) => {
      await connection.run(
        `CREATE TABLE films AS SELECT range::INT AS id, 'The title of film ' || range AS title, range % 97 / 8 AS rating FROM range(${count})`,
      );
      const statement = await connection.prepare(select);
      const bareRound = checked(async () => (await statement.runAndReadAll()).getRowObjectsJS());
      return compared(await inTurns(rounds, [run('script'), run('twin'), bareRound]));
    });
  });
}

export const sql = [
  { name: 'sql: the example, beside its twin and bare DuckDB', measure: example },
  { name: 'sql: one SELECT of 50 rows', measure: () => oneSelect(50, 100, 7) },
  { name: `sql: one SELECT of ${whole(200_000)} rows`, measure: () => oneSelect(200_000, 1, 5) },
];

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatVersion } from '@spillway/engine';
import { openRuntime } from 'spillway';
import { writeRows } from 'spillway/connectors';
import { expect, it, onTestFinished } from 'vitest';
import { quiet } from '../cluster/quiet.ts';
import { newPath } from '../connectors/folder.ts';
import { duckdb, schemaOf } from '../support/duckdb.ts';
import { engines } from '../support/harness.ts';
import { RELEASE } from '../support/nats-binary.ts';
import { startNats } from '../support/nats-server.ts';
import { archivePath, unpack } from './formats/archive.ts';
import { calls, csvLines, echo, manyRows, oddValues, pipelines, typedRows } from './formats/pipelines.ts';

async function restore(version: number, engine: string) {
  const archive = archivePath(version, engine);
  if (engine === 'embedded') {
    const dir = mkdtempSync(join(tmpdir(), 'spillway-format-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    return { ids: unpack(archive, dir), store: { dir } };
  }
  const server = await startNats({ minVersion: RELEASE });
  onTestFinished(() => server.stop());
  await server.kill();
  const ids = unpack(archive, server.store);
  await server.restart();
  return { ids, store: { nats: server.url } };
}

async function open(version: number, engine: string) {
  const { ids, store } = await restore(version, engine);
  calls.length = 0;
  // The fixtures only get older.
  const retention = { maxAgeMs: Number.MAX_SAFE_INTEGER };
  const runtime = await openRuntime({ ...store, pipelines, retention, logger: quiet });
  onTestFinished(() => runtime.close());
  return { ids, runtime };
}

const fixtures = Array.from({ length: formatVersion }, (_, at) => engines.map((engine) => [at + 1, engine] as const));

it.each(fixtures.flat())('opens a store of format %i on the %s engine, resumes it and heals it', async (...which) => {
  const { ids, runtime } = await open(...which);
  const valueOf = async (id: string) => (await runtime.result(id)).value;

  expect(await valueOf(ids.inFlight)).toBe(42);
  expect(await valueOf(ids.ended)).toStrictEqual(oddValues);
  expect(await Promise.all(ids.shared.map(valueOf))).toEqual(['a', 'b', 'c']);
  expect(await runtime.submit(echo, null, { key: 'odd' })).toBe(ids.ended);
  expect(await runtime.inspect(ids.delayed)).toMatchObject({ status: 'pending', startAt: Date.parse('2200-01-01') });
  expect(await runtime.result(ids.branch)).toMatchObject({ status: 'degraded', value: [1, 21, 2, 22] });
  expect((await runtime.runs()).items).toHaveLength(which[0] === 1 ? 38 : 40);

  const { items } = await runtime.deadLetters.list();
  const ofTables = which[0] === 1 ? [] : ['half', 'half'];
  expect(items.map(({ path }) => path.split('/')[1]).sort()).toEqual([
    'far',
    ...ofTables,
    'length',
    'length',
    'length',
  ]);
  await runtime.deadLetters.replay(items.map(({ id }) => id));

  expect(await valueOf(ids.branch)).toEqual([1, 11, 21, 2, 12, 22]);
  expect(await valueOf(ids.rows)).toEqual(manyRows.map(({ id }) => id + 250));
  expect((await runtime.deadLetters.list()).items).toEqual([]);
  expect(calls.sort()).toEqual(['far', ...ofTables.map(() => 'half 1'), 'length 1007', 'length 2007', 'length 7']);
});

it.each(fixtures.slice(1).flat())(
  'heals the tables of format %i on the %s engine, and writes them as they were read',
  async (...which) => {
    const { ids, runtime } = await open(...which);
    const healed = async (format: 'csv' | 'parquet') => {
      const [run, file] = [ids.tables?.[format] as string, newPath(`out.${format}`)];
      await runtime.deadLetters.replay({ run });
      await writeRows(file, runtime.rows(run));
      return file;
    };

    const [csv, parquet] = [await healed('csv'), await healed('parquet')];

    const [header, ...lines] = readFileSync(csv, 'utf8').trimEnd().split(/\r?\n/);
    expect(header).toBe('id,price,count,flag,text,tag,half');
    expect(lines).toEqual(csvLines.map((line, id) => `${line},nº ${id},${(id / 2).toFixed(1)}`));
    expect(await schemaOf(parquet)).toEqual([
      'id SMALLINT',
      'price DECIMAL(10,2)',
      '2023 FLOAT',
      'day DATE',
      'seen TIMESTAMP',
      'unknown DOUBLE',
      'list FLOAT[]',
      'struct STRUCT(a TINYINT)',
      'map MAP(VARCHAR, INTEGER)',
      'bytes BLOB',
      'tag VARCHAR',
      'half DECIMAL(6,1)',
    ]);
    expect(await duckdb(`SELECT written::TEXT FROM '${parquet}' written`)).toEqual(
      await duckdb(
        `SELECT wanted::TEXT FROM (SELECT *, 'nº ' || id AS tag, (id / 2)::DECIMAL(6,1) AS half FROM (${typedRows})) wanted`,
      ),
    );
    expect(calls.filter((call) => call.startsWith('half'))).toEqual(['half 1', 'half 1']);
  },
);

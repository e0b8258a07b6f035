import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatVersion } from '@spillway/engine';
import { openRuntime } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { quiet } from '../cluster/quiet.ts';
import { engines } from '../support/harness.ts';
import { RELEASE } from '../support/nats-binary.ts';
import { startNats } from '../support/nats-server.ts';
import { archivePath, unpack } from './formats/archive.ts';
import { calls, echo, manyRows, oddValues, pipelines } from './formats/pipelines.ts';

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

const fixtures = Array.from({ length: formatVersion }, (_, at) => engines.map((engine) => [at + 1, engine] as const));

it.each(fixtures.flat())('opens a store of format %i on the %s engine, resumes it and heals it', async (...which) => {
  const { ids, store } = await restore(...which);
  calls.length = 0;
  // The fixtures only get older.
  const retention = { maxAgeMs: Number.MAX_SAFE_INTEGER };
  const runtime = await openRuntime({ ...store, pipelines, retention, logger: quiet });
  onTestFinished(() => runtime.close());
  const valueOf = async (id: string) => (await runtime.result(id)).value;

  expect(await valueOf(ids.inFlight)).toBe(42);
  expect(await valueOf(ids.ended)).toStrictEqual(oddValues);
  expect(await Promise.all(ids.shared.map(valueOf))).toEqual(['a', 'b', 'c']);
  expect(await runtime.submit(echo, null, { key: 'odd' })).toBe(ids.ended);
  expect(await runtime.inspect(ids.delayed)).toMatchObject({ status: 'pending', startAt: Date.parse('2200-01-01') });
  expect(await runtime.result(ids.branch)).toMatchObject({ status: 'degraded', value: [1, 21, 2, 22] });
  expect((await runtime.runs()).items).toHaveLength(38);

  const { items } = await runtime.deadLetters.list();
  expect(items.map(({ path }) => path.split('/')[1]).sort()).toEqual(['far', 'length', 'length', 'length']);
  await runtime.deadLetters.replay(items.map(({ id }) => id));

  expect(await valueOf(ids.branch)).toEqual([1, 11, 21, 2, 12, 22]);
  expect(await valueOf(ids.rows)).toEqual(manyRows.map(({ id }) => id + 250));
  expect((await runtime.deadLetters.list()).items).toEqual([]);
  expect(calls.sort()).toEqual(['far', 'length 1007', 'length 2007', 'length 7']);
});

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, type RuntimeOptions } from 'spillway';
import { readRows } from 'spillway/connectors';
import { duckdb } from '../../support/duckdb.ts';
import type { Ids } from './archive.ts';
import {
  csvLines,
  echo,
  gather,
  label,
  manyRows,
  measure,
  oddValues,
  pipelines,
  slow,
  typedRows,
  world,
} from './pipelines.ts';

// Fills the store that its argument names, prints the ids of the runs, and waits to be killed.

world.isBroken = true;
const runtime = await openRuntime({ ...(JSON.parse(process.argv[2] as string) as RuntimeOptions), pipelines });

const folder = mkdtempSync(join(tmpdir(), 'spillway-format-'));
writeFileSync(join(folder, 'in.csv'), ['id,price,count,flag,text', ...csvLines].join('\n'));
await duckdb(`COPY (${typedRows}) TO '${join(folder, 'in.parquet')}'`);
const labelled = async (file: string) => (await runtime.run(label, readRows<{ id: number }>(join(folder, file)))).id;
const tables = { csv: await labelled('in.csv'), parquet: await labelled('in.parquet') };
rmSync(folder, { recursive: true });

const early = {
  ended: (await runtime.run(echo, oddValues, { key: 'odd' })).id,
  shared: (await Promise.all(['a', 'b', 'c'].map((text) => runtime.run(echo, text)))).map(({ id }) => id),
  rows: (await runtime.run(measure, manyRows)).id,
  delayed: await runtime.submit(echo, 'later', { startAt: new Date('2200-01-01') }),
  tables,
};
// Enough for the embedded engine to move all this from its log into its tables.
for (let count = 0; count < 30; count++) await runtime.run(echo, '.'.repeat(100_000));

const ids: Ids = { ...early, branch: (await runtime.run(gather, 1)).id, inFlight: await runtime.submit(slow, 20) };
for await (const { children } of runtime.watch(ids.inFlight)) if (children[1]?.state === 'running') break;
console.log(JSON.stringify(ids));
await sleep(60_000);

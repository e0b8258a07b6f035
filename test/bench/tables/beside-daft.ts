import { join } from 'node:path';
import { duckdb } from '../../support/duckdb.ts';
import type { Peak } from '../core/peak-memory.ts';
import { Rig } from '../rig.ts';
import { median, whole } from '../timing.ts';
import { daftPlaces, daftRun, daftVersion, whyNoDaft } from './daft.ts';
import { compare, flights, flightsFile, flightsInFile, label, scale, scaled, writeFile } from './data.ts';
import { memoryVerdict, shown, spillwayRun } from './whole-process.ts';

const wantedRatio = 2;
const rounds = 7;

function summaryOf(peaks: readonly Peak[]): Peak {
  return { ms: median(peaks.map(({ ms }) => ms)), mb: Math.max(...peaks.map(({ mb }) => mb)) };
}

/** Daft may write the rows in any order, and it writes the times of a CSV file as plain seconds. */
async function compareWithDaft(output: string, folder: string): Promise<void> {
  const theirs = `FROM '${folder}/*.parquet'`;
  const [[type] = []] = await duckdb(`SELECT typeof(date) ${theirs} LIMIT 1`);
  const date = type === 'BIGINT' ? 'make_timestamp(date * 1000000)' : 'date';
  await compare(`FROM '${output}'`, `SELECT * REPLACE (${date} AS date) ${theirs}`, { isOrdered: false });
}

async function contest({ dir }: Rig, format: string): Promise<string> {
  const count = scaled(flightsInFile);
  const isAsPublished = format === 'parquet' && scale === 1;
  const input = isAsPublished ? flightsFile : await writeFile(join(dir, `in.${format}`), flights(count));
  const output = join(dir, 'out.parquet');
  const missing = await whyNoDaft();
  const theirs = (missing ? [] : daftPlaces).map((place) => ({ place, folder: join(dir, place), peaks: [] as Peak[] }));
  const ours: Peak[] = [];
  for (let round = 0; round < rounds; round++) {
    ours.push(await Rig.use('embedded', (rig) => spillwayRun(rig, { pipeline: 'label', input, output })));
    for (const { place, folder, peaks } of theirs) peaks.push(await daftRun(input, folder, place));
  }
  await compare(`FROM '${output}'`, `SELECT *, ${label} FROM ${flights(count)}`);
  for (const { folder } of theirs) await compareWithDaft(output, folder);

  const own = summaryOf(ours);
  const line = `${whole(count)} rows: Spillway ${shown(own)} (${memoryVerdict(own)})`;
  const [best] = theirs.map(({ place, peaks }) => ({ place, ...summaryOf(peaks) })).sort((a, b) => a.ms - b.ms);
  if (!best) return `${line} | WARNING: DAFT IS LEFT OUT. ${missing}`;
  const ratio = best.ms / own.ms;
  return [
    line,
    `Daft ${daftVersion} ${shown(best)} (its function in a ${best.place})`,
    `same rows | ${ratio.toFixed(2)}×, wanted ${wantedRatio}×: ${ratio >= wantedRatio ? 'holds' : 'MISSED'}`,
  ].join(' | ');
}

export const besideDaft = ['parquet', 'csv'].map((format) => ({
  name: `tables: beside Daft, from ${format}`,
  measure: () => Rig.use('embedded', (rig) => contest(rig, format)),
}));

import { join } from 'node:path';
import { readRows, writeRows, type Columns } from 'spillway/connectors';
import { bundle } from '../bundle.ts';
import { command } from '../command.ts';
import { Rig } from '../rig.ts';
import { clocked, duration, timed, whole } from '../timing.ts';
import { check } from './check.ts';
import { rowsOf, shapes, sizes, type Row, type Shape } from './data.ts';
import { nodesEntry } from './node-kinds.ts';
import { engines } from './setups.ts';
import { allDoubled } from './work.ts';

const formats = ['csv', 'jsonl', 'json', 'parquet'];

/** CSV has no types, so its nested columns must be declared. */
function declared(format: string, [first]: Row[]): Columns {
  const nested = Object.entries(first ?? {}).filter(([, value]) => value instanceof Object);
  return Object.fromEntries(format === 'csv' ? nested.map(([name]) => [name, 'json']) : []);
}

async function readAll(path: string, columns: Columns): Promise<unknown[]> {
  const rows: unknown[] = [];
  for await (const batch of readRows(path, { columns }).batches()) rows.push(...batch);
  return rows;
}

async function roundTrip({ dir }: Rig, format: string, rows: Row[]): Promise<string> {
  const path = join(dir, `data.${format}`);
  const writeMs = await timed(() => writeRows(path, rows));
  const read = await clocked(() => readAll(path, declared(format, rows)));
  check(read.result, rows);
  return `write ${duration(writeMs)}, read ${duration(read.ms)}`;
}

async function fileToFile(rig: Rig, format: string, rows: Row[]): Promise<string> {
  const [input, output] = [join(rig.dir, `in.${format}`), join(rig.dir, `out.${format}`)];
  await writeRows(input, rows);
  const columns = declared(format, rows);
  const types = Object.entries(columns).flatMap(([name, type]) => `${name}:${type}`);
  const flags = ['--input', input, '--output', output, ...(types.length > 0 ? ['--columns', types.join()] : [])];
  const module = bundle(nodesEntry);
  const ms = await timed(() => command(rig, 'run', module, 'map', ...flags));
  check(await readAll(output, columns), allDoubled(rows));
  return duration(ms);
}

async function bySize(shape: Shape, measure: (rows: Row[]) => Promise<string>): Promise<string> {
  const parts: string[] = [];
  for (const size of Object.values(sizes)) parts.push(`${whole(size)} rows: ${await measure(rowsOf(size, shape))}`);
  return parts.join('; ');
}

export const files = formats.flatMap((format) => [
  ...shapes.map((shape) => ({
    name: `wide: file ${format}, ${shape} (library)`,
    measure: () =>
      Rig.use('embedded', async (rig) => {
        await roundTrip(rig, format, rowsOf(sizes.large / 10, shape));
        return bySize(shape, (rows) => roundTrip(rig, format, rows));
      }),
  })),
  ...engines.map((engine) => ({
    name: `wide: file ${format} through a map (command line, ${engine})`,
    measure: () => Rig.use(engine, (rig) => bySize('non-ASCII', (rows) => fileToFile(rig, format, rows))),
  })),
]);

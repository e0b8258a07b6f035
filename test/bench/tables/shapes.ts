import { join } from 'node:path';
import { duckdb } from '../../support/duckdb.ts';
import { startCommand } from '../command.ts';
import { Rig } from '../rig.ts';
import { whole } from '../timing.ts';
import { engines } from '../wide/setups.ts';
import { compare, flights, flightsInFile, label, scaled, writeFile } from './data.ts';
import { memoryVerdict, pipelinesModule, shown, spillwayRun, wholeProcess, type Job } from './whole-process.ts';

interface Shape {
  readonly name: string;
  readonly count: number;
  /** Default `label`. */
  readonly pipeline?: string;
  /** Of the input and the output. Default `parquet`. */
  readonly format?: string;
  /** The input's columns, as selected from flights. */
  readonly input?: string;
  /** The output's columns, as selected from the input. */
  readonly output?: string;
  /** About this many rows fail, and are then healed. */
  readonly failing?: number;
}

const kinds = ['delay + #', 'distance / 4 + #', `origin || '#'`];
const moreColumns = Array.from({ length: 195 }, (_, at) => `${kinds[at % 3]?.replace('#', String(at))} AS c${at}`);
const route = '{ origin: origin, destination: destination } AS route';
const legs = `[{ delay: delay + leg, stops: [origin, destination] } FOR leg IN range(1 + distance % 3)] AS legs`;
const embedding = '[(distance + place) / 4 FOR place IN range(1536)]';

const shapes: readonly Shape[] = [
  { name: '3 million rows', count: flightsInFile },
  { name: '30 million rows', count: 10 * flightsInFile },
  { name: 'healing 3 million rows', count: flightsInFile, pipeline: 'fragile', failing: 300 },
  { name: 'healing 30 million rows', count: 10 * flightsInFile, pipeline: 'fragile', failing: 300 },
  { name: 'JSON Lines', count: flightsInFile, format: 'jsonl' },
  { name: 'CSV to CSV', count: flightsInFile, format: 'csv' },
  { name: '200 columns', count: 100_000, input: `*, ${moreColumns.join()}` },
  {
    name: 'nested rows',
    count: 1_000_000,
    pipeline: 'nested',
    input: `date, ${route}, ${legs}`,
    output: `*, route.origin || '-' || route.destination || ':' || len(legs) AS label`,
  },
  {
    name: 'embeddings as input',
    count: 20_000,
    pipeline: 'measure',
    input: `*, ${embedding}::FLOAT[] AS embedding`,
    output: '*, list_sum(embedding::DOUBLE[]) + 0.125 AS sum',
  },
  { name: 'embeddings as results', count: 20_000, pipeline: 'embed', output: `*, ${embedding} AS embedding` },
  { name: 'a handler that spreads the row', count: flightsInFile, pipeline: 'spread' },
  {
    name: 'a handler that replaces the row',
    count: flightsInFile,
    pipeline: 'replace',
    output: `${label}, distance * 2 AS km`,
  },
  { name: '10 rows', count: 10 },
];

async function run(rig: Rig, job: Job): Promise<string> {
  const peak = await spillwayRun(rig, job);
  return `${shown(peak)}; ${memoryVerdict(peak)}`;
}

async function runAndHeal(rig: Rig, job: Job, failing: number): Promise<string> {
  const latest = `SELECT min(delay) FROM (FROM '${job.input}' ORDER BY delay DESC LIMIT ${failing})`;
  const [[delay, failed] = []] = await duckdb(
    `SELECT min(delay), count(*) FROM '${job.input}' WHERE delay >= (${latest})`,
  );
  const degraded = 3;
  const first = await spillwayRun(rig, job, { FAILING_DELAY: String(delay) }, degraded);
  const replay = ['dlq', 'replay', '--all', '--module', pipelinesModule(), '--output', job.output];
  const healing = await wholeProcess(() => startCommand(rig, replay));
  return `${shown(first)}; healing ${whole(Number(failed))}: ${shown(healing)}; ${memoryVerdict(first, healing)}`;
}

async function measure(rig: Rig, shape: Shape): Promise<string> {
  const { pipeline = 'label', format = 'parquet', input: given = '*', output: expected = `*, ${label}` } = shape;
  const count = scaled(shape.count);
  const input = await writeFile(join(rig.dir, `in.${format}`), `SELECT ${given} FROM ${flights(count)}`);
  const job = { pipeline, input, output: join(rig.dir, `out.${format}`) };
  const figures = await (shape.failing ? runAndHeal(rig, job, shape.failing) : run(rig, job));
  await compare(`FROM '${job.output}'`, `SELECT ${expected} FROM '${input}'`);
  return `${whole(count)} rows: ${figures}`;
}

export const tableShapes = shapes.flatMap((shape) =>
  engines.map((engine) => ({
    name: `tables: ${shape.name} (${engine})`,
    measure: () => Rig.use(engine, (rig) => measure(rig, shape)),
  })),
);

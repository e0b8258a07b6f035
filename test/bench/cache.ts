import assert from 'node:assert/strict';
import { openRuntime, pipeline, type Ref } from 'spillway';
import { Rig, type EngineName } from './rig.ts';
import { clocked, duration, median, whole } from './timing.ts';

interface Row {
  readonly id: number;
  readonly text: string;
}

interface Load {
  readonly name: string;
  readonly count: number;
  readonly handler: (row: never) => unknown;
  readonly options?: { readonly on: 'text'; readonly as: string };
  readonly batchSize?: number;
  readonly isShuffled?: boolean;
  /** The rows are only their ids. */
  readonly isBare?: boolean;
}

const rounds = 3;
const million = 1_000_000;
const lengths = { count: million, handler: (text: string) => text.length, options: { on: 'text', as: 'n' } } as const;
const wholeRows = { count: million, handler: ({ id, text }: Row) => ({ id, text, n: text.length }) };
const vector = Array.from({ length: 1536 }, (_, at) => Math.sin(at));
const embeddings = { count: 10_000, handler: () => vector, options: { on: 'text', as: 'v' }, batchSize: 100 } as const;

const loads: readonly Load[] = [
  { name: 'numbers', count: million, handler: (id: number) => id + 1, isBare: true },
  { name: 'one column', ...lengths },
  { name: 'one column, in batches of 100', ...lengths, batchSize: 100 },
  { name: 'whole rows', ...wholeRows },
  { name: 'whole rows, shuffled', ...wholeRows, isShuffled: true },
  { name: '1,536 floats each', ...embeddings },
  { name: '1,536 floats each, shuffled', ...embeddings, isShuffled: true },
];

function* rowsOf(count: number, stride: number): Generator<Row> {
  for (let at = 0; at < count; at++) {
    const id = (at * stride) % count;
    yield { id, text: `document number ${id}` };
  }
}

/** Each run has a runtime of its own, so the time includes reading the cache's index. The CPU time leaves out a NATS server's. */
async function measure(rig: Rig, { count, handler, options, batchSize, isShuffled, isBare }: Load): Promise<string> {
  let calls = 0;
  const counted = (row: unknown): unknown => (calls++, handler(row as never));
  const build = (name: string, more: object) =>
    pipeline(name, (flow, rows: Ref<unknown[]>) =>
      batchSize
        ? flow.mapBatches('call', rows, (batch) => batch.map(counted), { ...options, ...more, batchSize } as object)
        : flow.map('call', rows, counted, { ...options, ...more } as object),
    );
  const pipelines = [build('trivial', {}), build('cached', { cache: { version: 1 } })];
  const time = async (name: string, stride: number) => {
    const rows = Array.from(rowsOf(count, stride), (row) => (isBare ? row.id : row));
    const runtime = await openRuntime({ ...rig.store, pipelines });
    try {
      calls = 0;
      const before = process.cpuUsage();
      const { ms } = await clocked(() => runtime.run(name, rows, { value: false }));
      const { user, system } = process.cpuUsage(before);
      return { ms, cpuMs: (user + system) / 1000, calls };
    } finally {
      await runtime.close();
    }
  };
  const filling = await time('cached', 1);
  const stride = isShuffled ? 6007 : 1;
  const pairs: Record<'trivial' | 'cached', typeof filling>[] = [];
  while (pairs.length < rounds)
    pairs.push({ trivial: await time('trivial', stride), cached: await time('cached', stride) });
  for (const { trivial, cached } of pairs) assert.deepEqual([trivial.calls, cached.calls], [count, 0]);
  const of = (run: 'trivial' | 'cached', unit: 'ms' | 'cpuMs'): number => median(pairs.map((pair) => pair[run][unit]));
  const ratio = (unit: 'ms' | 'cpuMs'): string => (of('cached', unit) / of('trivial', unit)).toFixed(1);
  const times = `${duration(of('cached', 'ms'))} against ${duration(of('trivial', 'ms'))}`;
  const cpu = `${ratio('cpuMs')} times the CPU, ${duration(of('cached', 'cpuMs'))}`;
  return `${ratio('ms')} times as long (wanted: at most 5), ${times}; ${cpu}; filled in ${duration(filling.ms)}`;
}

export const cache = (['embedded', 'nats'] satisfies EngineName[]).flatMap((engine) =>
  loads.map((load) => ({
    name: `cache: ${whole(load.count)} hits against a trivial handler, ${load.name} (${engine})`,
    measure: () => Rig.use(engine, (rig) => measure(rig, load)),
  })),
);

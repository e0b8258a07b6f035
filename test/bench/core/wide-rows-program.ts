import assert from 'node:assert/strict';
import { openRuntime, pipeline, type Ref } from 'spillway';
import { timed } from '../timing.ts';
import type { Orders, Peak } from './peak-memory.ts';

export interface WideOrders {
  readonly shape: keyof typeof shapes;
  readonly rows: number;
}

interface Row {
  readonly id: number;
  readonly image: Uint8Array;
}

const rowBytes = 1_000_000;
const rowOf = (id: number): Row => ({ id, image: Buffer.alloc(rowBytes, id) });
const lengthOf = ({ image }: Row) => image.length;
const add = (total: number, bytes: number) => total + bytes;

async function* stream(count: number): AsyncIterable<Row> {
  for (let id = 0; id < count; id++) yield await Promise.resolve(rowOf(id));
}

const measuring = (options = {}) =>
  pipeline('wide', (flow, rows: Ref<Row[]>) => flow.reduce('sum', flow.map('length', rows, lengthOf, options), add, 0));

/** Each gives the total length of the images. */
const shapes = {
  'one at a time': { pipeline: measuring({ concurrency: 1, chunkSize: 1 }), input: stream },
  'default options': { pipeline: measuring(), input: stream },
  'from a source': {
    pipeline: pipeline('wide', (flow, count: Ref<number>) =>
      flow.reduce('sum', flow.map('length', flow.source('read', count, stream), lengthOf), add, 0),
    ),
    input: (count: number) => count,
  },
  'made by a map': {
    pipeline: pipeline('wide', (flow, ids: Ref<number[]>) =>
      flow.reduce('sum', flow.map('draw', ids, rowOf), (total, row) => total + lengthOf(row), 0),
    ),
    input: (count: number) => Array.from({ length: count }, (_, id) => id),
  },
};

const { store, shape, rows } = JSON.parse(process.argv[2] ?? '{}') as Orders & WideOrders;
const runtime = await openRuntime({ ...store, pipelines: [shapes[shape].pipeline] });
const ms = await timed(async () => {
  assert.equal((await runtime.run('wide', shapes[shape].input(rows))).value, rows * rowBytes);
});
await runtime.close();
process.send?.({ mb: Math.round(process.resourceUsage().maxRSS / 1024), ms } satisfies Peak);

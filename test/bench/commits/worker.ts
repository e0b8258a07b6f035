import { openRuntime, pipeline, type Ref } from 'spillway';
import { rate } from '../timing.ts';

export interface Orders {
  readonly dir: string;
  readonly sync: boolean;
  readonly workload: keyof typeof workloads;
}

const roundMs = 400;
const step = (n: number) => n + 1;
const chain = pipeline('chain', (flow, n: Ref<number>) =>
  flow.step('c', flow.step('b', flow.step('a', n, step), step), step),
);
const wide = pipeline('wide', (flow, rows: Ref<number[]>) =>
  flow.partition('work', rows, (part) => part.map(step), { size: 10 }),
);
const rows = Array.from({ length: 5000 }, (_, n) => n);

const workloads = {
  'one submit at a time': [1, (n: number) => runtime.submit(chain, n, { delayMs: 86_400_000 })],
  'one run at a time': [1, (n: number) => runtime.run(chain, n)],
  '256 runs in flight': [256, (n: number) => runtime.run(chain, n)],
  '64 keyed runs in flight': [64, (n: number) => runtime.run(chain, n, { key: `${process.pid}-${n}` })],
  'a run of 500 partitions': [1, () => runtime.run(wide, rows)],
} satisfies Record<string, [number, (n: number) => Promise<unknown>]>;

const { dir, sync, workload } = JSON.parse(process.argv[2] ?? '{}') as Orders;
const [inFlight, call] = workloads[workload];
// A process that only submits must not be kept busy by looking at its delayed runs.
const runtime = await openRuntime({ dir, sync, pipelines: workload === 'one submit at a time' ? [] : [chain, wide] });
let count = 0;

process.on(
  'message',
  () => void rate(inFlight, () => call(count++), roundMs).then((perSecond) => process.send?.(perSecond)),
);
process.once('disconnect', () => void runtime.close());
process.send?.({});

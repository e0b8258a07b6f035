import assert from 'node:assert/strict';
import { openRuntime, pipeline, type Ref } from 'spillway';
import { timed } from '../timing.ts';
import type { Orders, Peak } from './peak-memory.ts';

const runsAtOnce = 2000;
const { store, runs } = JSON.parse(process.argv[2] ?? '{}') as Orders & { runs: number };
let isBroken = true;

const flaky = pipeline('flaky', (flow, input: Ref<number>) =>
  flow.step('call', input, (value) => {
    if (isBroken) throw new Error('The service is down.');
    return value;
  }),
);

const runtime = await openRuntime({ ...store, pipelines: [flaky] });
for (let from = 0; from < runs; from += runsAtOnce) {
  const length = Math.min(runsAtOnce, runs - from);
  await Promise.allSettled(Array.from({ length }, (_, n) => runtime.run(flaky, from + n)));
}
isBroken = false;
const ms = await timed(async () => {
  const outcomes = await runtime.deadLetters.replay({}, { value: false });
  assert.equal(outcomes.filter(({ status }) => status === 'succeeded').length, runs);
});
await runtime.close();
process.send?.({ mb: Math.round(process.resourceUsage().maxRSS / 1024), ms } satisfies Peak);

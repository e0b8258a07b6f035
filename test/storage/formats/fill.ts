import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, type RuntimeOptions } from 'spillway';
import type { Ids } from './archive.ts';
import { echo, gather, manyRows, measure, oddValues, pipelines, slow, world } from './pipelines.ts';

// Fills the store that its argument names, prints the ids of the runs, and waits to be killed.

world.isBroken = true;
const runtime = await openRuntime({ ...(JSON.parse(process.argv[2] as string) as RuntimeOptions), pipelines });

const early = {
  ended: (await runtime.run(echo, oddValues, { key: 'odd' })).id,
  shared: (await Promise.all(['a', 'b', 'c'].map((text) => runtime.run(echo, text)))).map(({ id }) => id),
  rows: (await runtime.run(measure, manyRows)).id,
  delayed: await runtime.submit(echo, 'later', { startAt: new Date('2200-01-01') }),
};
// Enough for the embedded engine to move all this from its log into its tables.
for (let count = 0; count < 30; count++) await runtime.run(echo, '.'.repeat(100_000));

const ids: Ids = { ...early, branch: (await runtime.run(gather, 1)).id, inFlight: await runtime.submit(slow, 20) };
for await (const { children } of runtime.watch(ids.inFlight)) if (children[1]?.state === 'running') break;
console.log(JSON.stringify(ids));
await sleep(60_000);

import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, type RuntimeOptions } from 'spillway';
import type { Ids } from './archive.ts';
import { echo, gather, manyRows, measure, oddValues, pipelines, slow, world } from './pipelines.ts';

// Fills the store that its argument names, prints the ids of the runs, and waits to be killed.

world.isBroken = true;
const open = () => openRuntime({ ...(JSON.parse(process.argv[2] as string) as RuntimeOptions), pipelines });

// One runtime is closed and one is killed, so that the embedded engine has both its tables and its log to read.
const first = await open();
const closed = {
  ended: (await first.run(echo, oddValues, { key: 'odd' })).id,
  shared: (await Promise.all(['a', 'b', 'c'].map((text) => first.run(echo, text)))).map(({ id }) => id),
  rows: (await first.run(measure, manyRows)).id,
  delayed: await first.submit(echo, 'later', { startAt: new Date('2200-01-01') }),
};
await first.close();

const runtime = await open();
const ids: Ids = { ...closed, branch: (await runtime.run(gather, 1)).id, inFlight: await runtime.submit(slow, 20) };
for await (const { children } of runtime.watch(ids.inFlight)) if (children[1]?.state === 'running') break;
console.log(JSON.stringify(ids));
await sleep(60_000);

import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, type Ref } from 'spillway';
import { pipelines } from './pipelines.ts';

export const one = pipelines.find(({ name }) => name === 'one');

/** Changes ten times a second, for a dashboard to watch. */
export const ticking = pipeline('ticking', (flow, rows: Ref<number[]>) =>
  flow.partition('tick', rows, (part) => sleep(100, part), { size: 1, concurrency: 1 }),
);

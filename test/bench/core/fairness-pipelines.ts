import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, type Ref } from 'spillway';

export const callMs = 500;

async function slowly<T>(given: T): Promise<T> {
  await sleep(callMs);
  return given;
}

export const partitions = pipeline('partitions', (flow, rows: Ref<number[]>) =>
  flow.partition('slow', rows, slowly, { size: 1 }),
);

export const maps = pipeline('maps', (flow, rows: Ref<number[]>) => flow.map('slow', rows, slowly));

const addOne = (n: number): number => n + 1;

export const small = pipeline('small', (flow, n: Ref<number>) =>
  flow.step('third', flow.step('second', flow.step('first', n, addOne), addOne), addOne),
);

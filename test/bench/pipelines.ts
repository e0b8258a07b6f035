import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, PipelineError, retry, type Ref } from 'spillway';
import {
  bump,
  bumpAll,
  flakyBump,
  partitionSize,
  rankSize,
  recall,
  recallOffsets,
  retryDelayMs,
  top,
  type Item,
} from './handlers.ts';

export { item, items, type Item } from './handlers.ts';

/** A fixed amount of arithmetic, about 10 ms: a loop on the clock would not slow down when cores are shared. */
function compute(seed: number) {
  let state = 1;
  for (let turn = 0; turn < 10_000_000; turn++) state = (Math.imul(state, 31) + turn) | 0;
  return state === 0 ? -1 : seed;
}

const wait = (n: number) => sleep(100, n);

const wide = (name: string, work: (n: number) => number | Promise<number>) =>
  pipeline(name, (flow, rows: Ref<number[]>) =>
    flow.partition('work', rows, async ([n = 0]) => [await work(n)], { size: 1 }),
  );
const small = (name: string, work: (n: number) => number | Promise<number>) =>
  pipeline(name, (flow, n: Ref<number>) => flow.step('work', n, work));

export interface Flight {
  date: Date;
  delay: number;
  distance: number;
}

/** Fails about one row in a thousand until the param `fixed` is set. */
export const isBadFlight = ({ date, delay, distance }: Flight) =>
  (date.getTime() / 60_000 + delay * 7919 + distance * 104_729) % 1000 === 7;

export const pipelines = [
  pipeline('one', (flow, row: Ref<Item>) => flow.step('a', row, bump)),
  pipeline('flaky', (flow, row: Ref<Item>) =>
    flow.step('a', row, (given, ctx) => flakyBump(given, ctx.attempt), retry.fixed(1, retryDelayMs)),
  ),
  pipeline('chain', (flow, row: Ref<Item>) => flow.step('c', flow.step('b', flow.step('a', row, bump), bump), bump)),
  pipeline('partitions', (flow, rows: Ref<Item[]>) => flow.partition('bump', rows, bumpAll, { size: partitionSize })),
  pipeline('recommend', (flow, user: Ref<number>) => {
    const recalls = recallOffsets.map((offset) => flow.step(`recall-${offset}`, user, (id) => recall(id, offset)));
    const ranked = flow.partition('rank', flow.union('candidates', recalls), bumpAll, { size: rankSize });
    return flow.step('top', ranked, top);
  }),
  pipeline('flights', (flow, rows: Ref<Flight[]>) =>
    flow.map(
      'pace',
      rows,
      (flight, ctx) => {
        if (isBadFlight(flight) && !ctx.get('fixed', false))
          throw new PipelineError('No pace.', { kind: 'invalidData' });
        return flight.delay / flight.distance;
      },
      { as: 'pace', onError: 'deadLetter' },
    ),
  ),
  pipeline('stuck', (flow, file: Ref<string>) =>
    flow.step('work', file, async (path) => {
      // The first call names its process and hangs, to be killed or frozen. The second finds that name and returns.
      if (existsSync(path)) return process.pid;
      appendFileSync(path, `${process.pid}\n`);
      return sleep(120_000, 0);
    }),
  ),
  wide('wide-waiting', wait),
  wide('wide-computing', compute),
  small('small-waiting', wait),
  small('small-computing', compute),
];

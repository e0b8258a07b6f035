import { setTimeout as sleep } from 'node:timers/promises';
import { param, pipeline, type Context, type MapOptions, type Ref } from 'spillway';

type Rows = Ref<number[]>;

async function slowly(row: number, ctx: Context): Promise<number> {
  await sleep(ctx.get('callMs', 0));
  return row + 1;
}

/** Adds `length` to each row. */
function chain(name: string, length: number, options: Pick<MapOptions, 'concurrency'>) {
  return pipeline(name, (flow, input: Rows) => {
    let rows = input;
    for (let at = 1; at <= length; at++) rows = flow.map(`map-${at}`, rows, slowly, options);
    return rows;
  });
}

const bounded = { concurrency: param('concurrency', 1) };

export const [one, four] = [chain('one', 1, {}), chain('four', 4, {})];
export const [oneBounded, fourBounded] = [chain('one-bounded', 1, bounded), chain('four-bounded', 4, bounded)];

/** Gives the date at which each row left the third map. */
export const stamped = pipeline('stamped', (flow, rows: Rows) =>
  flow.map('third', flow.map('second', flow.map('first', rows, slowly), slowly), async (row, ctx) => {
    await slowly(row, ctx);
    return Date.now();
  }),
);

let running = 0;

/** Gives how many calls there were at once when this one began. */
async function counted(row: number, ctx: Context): Promise<number> {
  const atOnce = ++running;
  await slowly(row, ctx);
  running--;
  return atOnce;
}

const part = pipeline('part', (flow, rows: Rows) => flow.map('count', rows, counted, { concurrency: 6 }));

export const partitioned = pipeline('partitioned', (flow, rows: Rows) =>
  flow.partition('parts', rows, part, { size: 25 }),
);

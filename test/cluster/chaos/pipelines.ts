import { randomUUID } from 'node:crypto';
import { openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, PipelineError, retry, type Context, type Ref } from 'spillway';

/** A run's number, and the tokens that it has gathered. */
export interface Parcel {
  readonly n: number;
  readonly tokens: readonly string[];
}

// Written at once, so that it also holds what a call saw whose worker was killed before it could commit.
const sightings = openSync(`seen-${process.pid}.txt`, 'a');

/** Notes the tokens that this call was given, and adds one that no other call can make. */
async function stamp({ n, tokens }: Parcel, unit: string, { runId }: Context): Promise<Parcel> {
  writeSync(sightings, `${tokens.join(' ')}\n`);
  // Slow enough for faults to find handlers at work.
  await sleep(20 + (n % 7) * 20);
  return { n, tokens: [...tokens, `<${runId}/${unit}/${randomUUID().slice(-12)}>`] };
}

const stamping = (unit: string) => (parcel: Parcel, ctx: Context) => stamp(parcel, unit, ctx);
const spread = (parcel: Parcel) => [0, 1, 2].map((row) => ({ ...parcel, row }));
const gather = (rows: Parcel[], ctx: Context) =>
  stamp({ n: rows[0]?.n ?? NaN, tokens: [...new Set(rows.flatMap(({ tokens }) => tokens))] }, 'last', ctx);

export const chain = pipeline('chain', (flow, input: Ref<Parcel>) => {
  const first = flow.step('first', input, stamping('first'));
  return flow.step('last', flow.step('middle', first, stamping('middle')), stamping('last'));
});

export const retries = pipeline('retries', (flow, input: Ref<Parcel>) => {
  const flaky = (parcel: Parcel, ctx: Context) => {
    if (ctx.attempt < 3) throw new PipelineError('Not yet.', { kind: 'network' });
    return stamp(parcel, `attempt${ctx.attempt}`, ctx);
  };
  // No retry to spare: a restart that counted as one would fail the run.
  const third = flow.step('flaky', flow.step('first', input, stamping('first')), flaky, retry.exponential(2, 100));
  return flow.step('last', third, stamping('last'));
});

export const partitions = pipeline('partitions', (flow, input: Ref<Parcel>) => {
  const rows = flow.step('first', input, async (parcel, ctx) => spread(await stamp(parcel, 'first', ctx)));
  const parts = flow.partition(
    'parts',
    rows,
    (part, ctx) => Promise.all(part.map((one) => stamp(one, `part${one.row}`, ctx))),
    {
      size: 1,
    },
  );
  return flow.step('last', parts, gather);
});

export const letters = pipeline('letters', (flow, input: Ref<Parcel>) => {
  const rows = flow.step('first', input, async (parcel, ctx) => spread(await stamp(parcel, 'first', ctx)));
  const picky = (one: Parcel & { row: number }, ctx: Context) => {
    if (one.row === 1) throw new PipelineError('A bad row.', { kind: 'invalidData' });
    return stamp(one, `row${one.row}`, ctx);
  };
  return flow.step('last', flow.map('rows', rows, picky, { onError: 'deadLetter' }), gather);
});

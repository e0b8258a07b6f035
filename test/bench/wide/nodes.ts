// A pipeline for each kind of node, each exported so that the command line finds it.
import { pipeline, PipelineError, type Context, type Flow, type Ref } from 'spillway';
import type { Row } from './data.ts';
import {
  addAmount,
  allDoubled,
  doubled,
  isBad,
  isOdd,
  lookUp,
  nearest,
  neighbours,
  noneOrTwo,
  partitionSize,
  rounds,
} from './work.ts';

const onRows = <T>(name: string, build: (flow: Flow, rows: Ref<Row[]>) => Ref<T>) => pipeline(name, build);
const doubling = (rows: Ref<Row[]>, name: string) => (flow: Flow) => flow.step(name, rows, allDoubled);

export const step = onRows('step', (flow, rows) => flow.step('a', rows, allDoubled));

export const source = onRows('source', (flow, rows) =>
  flow.source('a', rows, async function* (all) {
    for (const row of all) yield doubled(row);
  }),
);

export const reduce = onRows('reduce', (flow, rows) => flow.reduce('a', rows, addAmount, 0));

export const map = onRows('map', (flow, rows) => flow.map('a', rows, doubled));

export const mapBatches = onRows('mapBatches', (flow, rows) => flow.mapBatches('a', rows, allDoubled));

export const filter = onRows('filter', (flow, rows) => flow.filter('a', rows, isOdd));

export const flatMap = onRows('flatMap', (flow, rows) => flow.flatMap('a', rows, noneOrTwo));

export const sink = onRows('sink', (flow, rows) => flow.sink('a', rows, allDoubled));

export const byHandler = onRows('partition-by-handler', (flow, rows) =>
  flow.partition('a', rows, allDoubled, { size: partitionSize }),
);

export const byPipeline = onRows('partition-by-pipeline', (flow, rows) =>
  flow.partition('a', rows, step, { size: partitionSize }),
);

export const union = onRows('union', (flow, rows) => flow.union('a', [rows, flow.step('b', rows, allDoubled)]));

export const join = onRows('join', (flow, rows) => flow.join('a', rows, lookUp, { on: 'key', type: 'inner' }));

export const vectorJoin = onRows('vectorJoin', (flow, rows) =>
  flow.vectorJoin('a', rows, nearest, { on: 'vector', type: 'inner', k: neighbours }),
);

export const timein = onRows('timein', (flow, rows) =>
  flow.timein('a', 60_000, { primary: doubling(rows, 'b'), fallback: (f) => f.step('c', rows, (): Row[] => []) }),
);

export const when = onRows('when', (flow, rows) => {
  const hasRows = flow.step('has-rows', rows, (all) => all.length > 0);
  return flow.when('a', hasRows, { ifTrue: doubling(rows, 'b'), ifFalse: (f) => f.step('c', rows, (): Row[] => []) });
});

export const assert = onRows('assert', (flow, rows) => flow.assert('a', rows, (all) => all.length > 0));

/** Captured, so that there is a result to check. */
export const raise = onRows('raise', (flow, rows) => {
  const { errors } = flow.capture('a', (f) => f.raise('b', rows, { code: 'FOUND', message: 'Found @{key}.' }));
  return flow.step('messages', errors, (all) => all.map(({ failure }) => failure.message));
});

export const loop = onRows(
  'loop',
  (flow, rows) => flow.loop('a', rows, (f, state) => ({ next: doubling(state, 'b')(f) }), { times: rounds }).state,
);

export const capture = onRows('capture', (flow, rows) => flow.capture('a', doubling(rows, 'b')).value);

export const call = onRows('call', (flow, rows) => flow.call('a', step, rows));

export const asyncCall = onRows('async-call', (flow, rows) => flow.call('a', step, rows, { async: true }));

function doubledOnceFixed(row: Row, ctx: Context): Row {
  if (isBad(row) && !ctx.get('fixed', false)) throw new PipelineError('Bad row.', { kind: 'invalidData' });
  return doubled(row);
}

export const lossy = onRows('lossy', (flow, rows) => flow.map('a', rows, doubledOnceFixed, { onError: 'deadLetter' }));

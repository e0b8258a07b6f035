import { pipeline, PipelineError, type Context, type Ref } from 'spillway';
import type { Row } from './data.ts';
import { allDoubled, doubled } from './work.ts';

export const fewNodes = 300;

const next = (n: number) => n + 1;

const chain = (length: number) =>
  pipeline(`chain-${length}`, (flow, first: Ref<number>) => {
    let last = first;
    for (let at = 0; at < length; at++) last = flow.step(`step-${at}`, last, next);
    return last;
  });

const fan = (length: number) =>
  pipeline(`fan-${length}`, (flow, first: Ref<number>) => {
    const branches = Array.from({ length }, (_, at) => flow.step(`step-${at}`, first, (n) => [n + at]));
    return flow.union('all', branches);
  });

export const [shortChain, longChain] = [chain(fewNodes), chain(fewNodes * 10)];
export const [narrowFan, wideFan] = [fan(fewNodes), fan(fewNodes * 10)];

export const rows = pipeline('rows', (flow, all: Ref<Row[]>) => flow.map('a', all, doubled));

export const partitions = pipeline('partitions', (flow, all: Ref<Row[]>) =>
  flow.partition('a', all, allDoubled, { size: 1 }),
);

/** Counts down from its input, with a row for each round. */
export const rounds = pipeline(
  'rounds',
  (flow, from: Ref<number>) =>
    flow.loop('a', from, (f, left) => ({
      next: f.step('next', left, (n) => n - 1),
      emit: f.step('emit', left, (n) => [n]),
      until: f.step('until', left, (n) => n === 1),
    })).rows,
);

function onceFixed(row: Row, ctx: Context): Row {
  if (!ctx.get('fixed', false)) throw new PipelineError('Bad row.', { kind: 'invalidData' });
  return doubled(row);
}

export const letters = pipeline('letters', (flow, all: Ref<Row[]>) =>
  flow.map('a', all, onceFixed, { onError: 'deadLetter' }),
);

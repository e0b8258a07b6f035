import { appendFileSync } from 'node:fs';
import { pipeline, PipelineError, retry, type Ref } from 'spillway';

// Both versions run these. Each call that gets its work done is noted in the file that CALLS names.

const isOld = () => process.env.VERSION === 'old';
const outage = () => new PipelineError('The service is down.', { kind: 'network' });

function done<Value>(call: string, value: Value): Value {
  appendFileSync(process.env.CALLS as string, `${process.env.VERSION ?? 'new'} ${call}\n`);
  return value;
}

/** The old worker never gets past this. */
async function onlyNew<Value>(call: string, value: Value): Promise<Value> {
  if (isOld()) await new Promise(() => {});
  return done(call, value);
}

export const echo = pipeline('echo', (flow, text: Ref<string>) =>
  flow.step('same', text, (given) => done(`echo ${given.slice(0, 10)}`, given), {
    rateLimit: { key: 'api', perSecond: 1000 },
  }),
);

export const later = pipeline('later', (flow, text: Ref<string>) =>
  flow.step('when', text, (given) => onlyNew(`later ${given}`, Date.now())),
);

export const lettered = pipeline('lettered', (flow, rows: Ref<string[]>) =>
  flow.map(
    'length',
    rows,
    (row) => {
      if (isOld() && row.startsWith('7.')) throw outage();
      return done(`length ${parseInt(row)}`, row.length);
    },
    { onError: 'deadLetter' },
  ),
);

export const halfMapped = pipeline('halfMapped', (flow, rows: Ref<number[]>) => {
  const doubled = flow.map('double', rows, (n) => (n >= 4 ? onlyNew : done)(`double ${n}`, 2 * n), { chunkSize: 2 });
  return flow.map('next', doubled, (n) => done(`next ${n}`, n + 1));
});

/** By round 590 its journal is long enough to have a snapshot. */
export const longLoop = pipeline('longLoop', (flow, from: Ref<number>) =>
  flow.loop(
    'count',
    from,
    (round, state) => ({ next: round.step('add', state, (n) => (n === 590 ? onlyNew : done)(`add ${n}`, n + 1)) }),
    { times: 600 },
  ),
);

export const retried = pipeline('retried', (flow, n: Ref<number>) =>
  flow.step(
    'flaky',
    n,
    (_, { attempt }) => {
      if (attempt === 1) throw outage();
      return onlyNew('flaky', attempt);
    },
    retry.fixed(1, 5000),
  ),
);

export const pipelines = [echo, later, lettered, halfMapped, longLoop, retried];

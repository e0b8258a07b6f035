import { DefinitionError, pipeline, retry, type Flow, type Ref } from 'spillway';
import { describe, expect, it } from 'vitest';
import { same } from './helpers.ts';

type Rows = Ref<number[]>;

/** The message with which the builder refuses. No engine is involved. */
function refusal(build: (flow: Flow, rows: Rows) => unknown): string {
  try {
    pipeline('p', build as (flow: Flow, rows: Rows) => Ref);
  } catch (error) {
    if (error instanceof DefinitionError) return error.message;
    throw error;
  }
  return 'accepted';
}

describe('Definitions', () => {
  it.for<[string, object, RegExp]>([
    ['retryOn with no maxRetries', { retryOn: ['network'] }, /^p\/a: retryOn .*Set maxRetries/],
    ["onError: 'retry' with no maxRetries", { onError: 'retry' }, /^p\/a: onError .*Set maxRetries/],
    ['maxRetries with nothing to retry on', { maxRetries: 3 }, /^p\/a: maxRetries is 3 .*Set retryOn/],
    ['an unknown option', { timeoutMS: 5 }, /^p\/a: .*'timeoutMS'.*Did you mean 'timeoutMs'/],
    ['an unknown action', { onError: 'skip' }, /^p\/a: onError is 'skip'.*'ignore'/],
    ['a negative timeout', { timeoutMs: -1 }, /^p\/a: timeoutMs is -1/],
    ['a negative deadline', { deadlineMs: -1 }, /^p\/a: deadlineMs is -1/],
    ['a preset with a negative delay', retry.exponential(2, -1), /^p\/a: initialDelayMs is -1/],
  ])('P5: %s is refused', ([, options, message]) => {
    expect(refusal((flow, rows) => flow.step('a', rows, same, options))).toMatch(message);
  });

  it('P3: retry.jittered has a jitter of 0.25, and the exponential presets stop at 30 s', () => {
    expect(retry.jittered(5, 100)).toMatchObject({ backoff: 'exponential', jitter: 0.25, maxDelayMs: 30_000 });
    expect(retry.exponential(5, 100)).toMatchObject({ backoff: 'exponential', maxDelayMs: 30_000 });
  });

  it('F3: a pipeline that returns nothing is refused', () => {
    expect(refusal((flow, rows) => void flow.step('a', rows, same))).toMatch(/^p: nothing is returned/);
  });

  it('V1: a loop with no input is refused', () => {
    expect(refusal((flow) => flow.loop('loop', undefined as never, (_, next) => ({ next }), { times: 1 }))).toMatch(
      /^p\/loop: the input is undefined/,
    );
  });

  it('V1: a loop whose body never reads its state is refused', () => {
    expect(refusal((flow, rows) => flow.loop('loop', rows, () => ({ next: rows }), { times: 2 }))).toMatch(
      /^p\/loop: .*never reads its state/,
    );
  });

  it('V1: a loop whose body returns no next is refused', () => {
    expect(refusal((flow, rows) => flow.loop('loop', rows, (_, exit) => ({ exit }) as never))).toMatch(
      /^p\/loop: .*no next/,
    );
  });

  it.for([undefined, 0, -1])('V1: a loop with times: %s and no way out is refused', (times) => {
    expect(refusal((flow, rows) => flow.loop('loop', rows, (_, next) => ({ next }), { times }))).toMatch(
      /^p\/loop: nothing would end it/,
    );
  });

  it('refuses two nodes of one name, also on the two sides of a timein', () => {
    const side = (rows: Rows) => (flow: Flow) => flow.step('a', rows, same<number[]>);

    expect(refusal((flow, rows) => side(side(rows)(flow))(flow))).toMatch(/^p\/a: two nodes have this name/);
    expect(refusal((flow, rows) => flow.timein('box', 1, { primary: side(rows), fallback: side(rows) }))).toMatch(
      /^p\/box\/a: two nodes/,
    );
  });

  it('refuses a ref from another pipeline', () => {
    const leaked: Ref[] = [];
    pipeline('other', (_, input: Ref) => (leaked.push(input), input));

    expect(refusal((flow) => flow.step('a', leaked[0] as Ref, same))).toMatch(/^p\/a: .*the pipeline 'other'/);
  });

  it('refuses a ref that has left its container', () => {
    const message = refusal((flow, rows) => {
      let leaked = rows;
      flow.capture('guard', (f) => (leaked = f.step('inner', rows, same<number[]>)));
      return flow.step('a', leaked, same);
    });

    expect(message).toMatch(/^p\/a: .*p\/guard\/inner/);
  });

  it('refuses a plain value where a ref belongs', () => {
    expect(refusal((flow, rows) => flow.step('a', { rows, limit: 5 as never }, same))).toMatch(
      /^p\/a: 'limit' .*not a ref/,
    );
  });

  it('refuses a join with no type', () => {
    expect(refusal((flow, rows) => flow.join('j', rows, same, { on: 'id' } as never))).toMatch(
      /^p\/j: type is not set/,
    );
  });
});

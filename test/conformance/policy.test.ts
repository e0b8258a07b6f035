import { pipeline, retry, type Context, type Failure, type HandlerOptions, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError, type Site } from '../support/harness.ts';
import {
  aborted,
  aMoment,
  anHour,
  fail,
  fault,
  gaps,
  gate,
  hang,
  hanging,
  lost,
  same,
  throwing,
  upTo,
  waitingToRetry,
} from './helpers.ts';

class ServiceError extends Error {}
class QuotaError extends ServiceError {}

/** What becomes of a step that always throws `error`: how many calls it got, and its loss or `raised`. */
async function outcome(site: Site, error: unknown, policy: HandlerOptions): Promise<string> {
  const handler = vi.fn(throwing(error));
  const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, handler, { initialDelayMs: 1, ...policy }));
  const runtime = await site.worker([p]);
  const fate = await runtime.run(p, null).then(
    ({ value, losses }) => `${JSON.stringify(value)}, ${losses.map(({ kind }) => kind).join()}`,
    ({ failure }: { failure: Failure }) => `raised ${failure.message}`,
  );
  return `${handler.mock.calls.length} × call, ${fate}`;
}

/** The waits between the calls of a step that always throws. */
async function waits(site: Site, policy: HandlerOptions, error = fault('network')): Promise<number[]> {
  const times: number[] = [];
  const p = pipeline('p', (flow, input: Ref<null>) =>
    flow.step('a', input, () => (times.push(Date.now()), fail(error)), policy),
  );
  await site.fail(p, null);
  return gaps(times);
}

/** The wait that each of `runs` runs is set before its first retry, in whole minutes. None of it is waited for. */
async function plannedMinutes(site: Site, policy: HandlerOptions, runs = 1): Promise<number[]> {
  const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, throwing(), policy));
  const runtime = await site.worker([p]);
  const ids = await Promise.all(upTo(runs).map(() => runtime.submit(p, null)));
  const timers = await Promise.all(ids.map((id) => waitingToRetry(runtime, id, 'p/a')));
  return timers.map(({ timerAt, failedAt }) => Math.round((timerAt - failedAt) / 60_000));
}

function expectAtLeast(actual: number[], floors: number[]): void {
  expect(actual.map((ms, index) => Math.min(ms, floors[index] ?? Infinity))).toEqual(floors);
}

const down = fault('network', 'down', { code: 'UPSTREAM' });
const twice = { retryOn: ['network'], maxRetries: 2 };

onBothEngines('Policy', (it) => {
  it.for<[string, HandlerOptions, string]>([
    ['P1: with no policy, the original error is raised', {}, '1 × call, raised down'],
    [
      'P1: ignoreOn comes before logOn and retryOn',
      { ...twice, ignoreOn: ['network'], logOn: ['network'] },
      '1 × call, null, ignored',
    ],
    [
      'P1: logOn comes before retryOn and onError',
      { ...twice, logOn: ['network'], onError: 'ignore' },
      '1 × call, null, logged',
    ],
    ["P1: onError: 'retry' alone retries everything", { onError: 'retry', maxRetries: 2 }, '3 × call, raised down'],
    [
      "P1: retryOn narrows onError: 'retry'",
      { onError: 'retry', retryOn: ['timeout'], maxRetries: 2 },
      '1 × call, raised down',
    ],
    ["P1: onError: 'ignore' gives null", { onError: 'ignore' }, '1 × call, null, ignored'],
    ["P1: onError: 'log' gives null", { onError: 'log' }, '1 × call, null, logged'],
    ["P1: onError: 'deadLetter' gives a step null", { onError: 'deadLetter' }, '1 × call, null, deadLetter'],
    [
      'P1: lists that do not match leave it to onError',
      { ignoreOn: ['timeout'], logOn: [TypeError] },
      '1 × call, raised down',
    ],
    ['P1: a code matches', { ignoreOn: ['UPSTREAM'] }, '1 × call, null, ignored'],
    [
      'P1: a predicate matches on the record',
      { ...twice, ignoreOn: [(f: Failure) => f.attempt === 2] },
      '2 × call, null, ignored',
    ],
    ['P2: spent retries are raised by default', twice, '3 × call, raised down'],
    ["P2: spent retries fall to onError: 'ignore'", { ...twice, onError: 'ignore' }, '3 × call, null, ignored'],
    ["P2: a preset combines with onError: 'log'", { ...retry.fixed(1, 1), onError: 'log' }, '2 × call, null, logged'],
    [
      "P2: a preset combines with onError: 'deadLetter'",
      { ...retry.linear(1, 1), onError: 'deadLetter' },
      '2 × call, null, deadLetter',
    ],
    ['P2: retry.none does not retry', retry.none(), '1 × call, raised down'],
    ['P2: retry.transient retries a transient failure', retry.transient(retry.fixed(2, 1)), '3 × call, raised down'],
  ])('%s', async ([, policy, expected], { site }) => {
    expect(await outcome(site, down, policy)).toBe(expected);
  });

  it("P1: 'log' writes a warning and 'ignore' writes none", async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) => ({
      quiet: flow.step('quiet', input, throwing(new Error('hush')), { onError: 'ignore' }),
      loud: flow.step('loud', input, throwing(new Error('bang')), { onError: 'log' }),
    }));

    await site.run(p, null);

    expect(site.logged('warn')).toEqual([expect.stringMatching(/bang/)]);
    expect(site.logged('warn')[0]).toContain('p/loud');
  });

  it.for<[string, HandlerOptions]>([
    ['retryOn', twice],
    ["onError: 'retry'", { onError: 'retry', maxRetries: 2 }],
    ['a preset', retry.exponential(2, 1)],
  ])('P2: retryable: false beats %s', async ([, policy], { site }) => {
    expect(await outcome(site, fault('network', 'down', { retryable: false }), policy)).toBe('1 × call, raised down');
  });

  it('P2: a preset retries a failure that is not transient', async ({ site }) => {
    expect(await outcome(site, new TypeError('bug'), retry.fixed(2, 1))).toBe('3 × call, raised bug');
  });

  it('P2: retry.transient leaves a failure that is not transient to onError', async ({ site }) => {
    const policy = { ...retry.transient(retry.fixed(2, 1)), onError: 'log' } as const;

    expect(await outcome(site, new TypeError('bug'), policy)).toBe('1 × call, null, logged');
  });

  it('P3: a fixed backoff waits d each time', async ({ site }) => {
    expectAtLeast(await waits(site, retry.fixed(3, 40)), [40, 40, 40]);
  });

  it('P3: a linear backoff waits d, 2d, 3d', async ({ site }) => {
    expectAtLeast(await waits(site, retry.linear(3, 40)), [40, 80, 120]);
  });

  it('P3: an exponential backoff waits d, 2d, 4d, 8d', async ({ site }) => {
    expectAtLeast(await waits(site, retry.exponential(4, 25)), [25, 50, 100, 200]);
  });

  it('P3: maxDelayMs caps the wait', async ({ site }) => {
    expect(await plannedMinutes(site, { ...twice, initialDelayMs: anHour, maxDelayMs: 600_000 })).toEqual([10]);
  });

  it('P3: retry.jittered spreads waits over 0.75 to 1.25 of the delay', async ({ site }) => {
    const minutes = await plannedMinutes(site, retry.jittered(1, 100 * 60_000, 10 * anHour), 40);

    expect(minutes.filter((wait) => wait < 75 || wait > 125)).toEqual([]);
    expect([minutes.some((wait) => wait < 100), minutes.some((wait) => wait > 100)]).toEqual([true, true]);
  });

  it('P3: jitter stays within the cap', async ({ site }) => {
    const minutes = await plannedMinutes(site, retry.jittered(1, anHour, anHour), 20);

    expect(minutes.filter((wait) => wait < 45 || wait > 60)).toEqual([]);
  });

  it("P3: an error's retryAfterMs is a floor, also above the cap", async ({ site }) => {
    expectAtLeast(await waits(site, retry.fixed(1, 1), fault('network', 'busy', { retryAfterMs: 150 })), [150]);
  });

  it('P3: a retryAfterMs below the backoff does not shorten it', async ({ site }) => {
    expectAtLeast(await waits(site, retry.fixed(1, 150), fault('network', 'busy', { retryAfterMs: 1 })), [150]);
  });

  it('P4: a class matches its subclasses', async ({ site }) => {
    expect(await outcome(site, new QuotaError('full'), { retryOn: [ServiceError], maxRetries: 1 })).toBe(
      '2 × call, raised full',
    );
  });

  it('P4: a class does not match its parent', async ({ site }) => {
    expect(await outcome(site, new ServiceError('off'), { ignoreOn: [QuotaError] })).toBe('1 × call, raised off');
  });

  it('P4: each retry is logged, with the node and the error', async ({ site }) => {
    const attempts: number[] = [];
    const flaky = (_: null, { attempt }: Context): string =>
      attempts.push(attempt) < 3 ? fail(new Error('hiccup')) : 'ok';
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, flaky, retry.fixed(5, 1)));

    await site.run(p, null);

    expect(attempts).toEqual([1, 2, 3]);
    expect(site.logged('warn').map((line) => line.includes('p/a') && line.includes('hiccup'))).toEqual([true, true]);
  });

  it('P7: a timeout aborts the signal, and fails the attempt as a timeout', async ({ site }) => {
    const work = hanging();
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, work.handler, { timeoutMs: 20 }));

    const { failure } = await site.fail(p, null);

    await work.aborted;
    expect(failure).toMatchObject({ kind: 'timeout', imposed: true, path: 'p/a' });
  });

  it('P7: a handler that ignores its signal does not hold up the run', async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, () => gate().opened, { timeoutMs: 20 }));

    expect((await site.fail(p, null)).failure.kind).toBe('timeout');
  });

  it('P7: a late result is discarded in favour of the retry', async ({ site }) => {
    const handler = async (_: null, ctx: Context): Promise<string> =>
      ctx.attempt === 1 ? aborted(ctx).then(() => 'late') : 'retried';
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('a', input, handler, { timeoutMs: 200, ...retry.fixed(9, 1) }),
    );

    expect(await site.run(p, null)).toMatchObject({ status: 'succeeded', value: 'retried' });
  });

  it('P7: the result of a handler that blocked the thread past its time is discarded', async ({ site }) => {
    const block = (): string => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 80);
    const p = pipeline('p', (flow, input: Ref<null>) => flow.step('a', input, block, { timeoutMs: 20 }));

    expect((await site.fail(p, null)).failure.kind).toBe('timeout');
  });

  it('P7: a waiting retry leaves its slot to other work', async ({ site }) => {
    const p = pipeline('p', (flow, broken: Ref<boolean>) =>
      flow.step('a', broken, (is) => (is ? fail(down) : 'served'), retry.fixed(1, anHour)),
    );
    const runtime = await site.worker([p], { concurrency: 1 });
    await waitingToRetry(runtime, await runtime.submit(p, true), 'p/a');

    expect((await runtime.run(p, false)).value).toBe('served');
  });

  it("P7: a node's deadlineMs cuts short the wait for a retry", async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('a', input, throwing(), { ...retry.fixed(5, anHour), deadlineMs: 100 }),
    );

    expect((await site.fail(p, null)).failure).toMatchObject({ kind: 'timeout', path: 'p/a' });
  });

  it("P7: a node's deadlineMs is offered to the policy, and never retried", async ({ site }) => {
    const handler = vi.fn(hang);
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('a', input, handler, { ...retry.fixed(5, 1), deadlineMs: 100, onError: 'ignore' }),
    );

    const result = await site.run(p, null);

    await aMoment();
    expect(lost(result)).toEqual(['p/a ignored 1']);
    expect(handler.mock.calls.length).toBeLessThan(2);
  });

  it("P7: a container's deadlineMs aborts what runs inside it", async ({ site }) => {
    const inner = pipeline('inner', (flow, input: Ref<null>) => flow.step('b', flow.step('a', input, same), hang));
    const p = pipeline('p', (flow, input: Ref<null>) => flow.call('sub', inner, input, { deadlineMs: 100 }));
    const runtime = await site.worker([p]);

    expect((await runError(runtime.run(p, null))).failure).toMatchObject({ kind: 'timeout', path: 'p/sub' });
  });
});

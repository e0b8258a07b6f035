import { isTransient, pipeline, PipelineError, retry, type Failure, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { z } from 'zod';
import { onBothEngines, runError, type Site } from '../support/harness.ts';
import { fail, fault, same, throwing } from './helpers.ts';

/** The records of `thrown`, each thrown by a run of its own and read back by another runtime. */
async function recordsOf(site: Site, thrown: readonly unknown[]): Promise<Failure[]> {
  const p = pipeline('p', (flow, index: Ref<number>) => flow.step('throw', index, (at) => fail(thrown[at])));
  await site.worker([p]);
  const client = await site.client();
  return Promise.all(thrown.map(async (_, index) => (await runError(client.run(p, index))).failure));
}

const withFields = (fields: object, error = new Error('oops')): Error => Object.assign(error, fields);

onBothEngines('Failure records', (it) => {
  it('F1: a failure reaches another runtime with every part of its record', async ({ site }) => {
    class BillingError extends Error {}
    class CardError extends BillingError {
      code = 'CARD_DECLINED';
      card = { last4: '4242', expires: new Date(0) };
    }
    const cause = new RangeError('limit', { cause: withFields({ code: 'ECONNRESET' }) });
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('charge', input, () => fail(new CardError('declined', { cause })), retry.fixed(1, 1)),
    );
    await site.worker([p]);
    const client = await site.client();
    const before = Date.now();

    const { failure } = await runError(client.run(p, null));

    expect(failure).toMatchObject({
      kind: 'network',
      code: 'CARD_DECLINED',
      message: 'declined',
      classes: ['CardError', 'BillingError', 'Error'],
      fields: { card: { last4: '4242', expires: new Date(0) } },
      cause: { message: 'limit', classes: ['RangeError', 'Error'], cause: { code: 'ECONNRESET' } },
      path: 'p/charge',
      attempt: 2,
      worker: (await client.workers()).items[0]?.id,
    });
    expect(failure.stack).toContain('failure-records.test.ts');
    expect(failure.at).toBeGreaterThanOrEqual(before);
    expect((await site.letters())[0]?.failure).toEqual(failure);
  });

  it('F1: throwing something that is not an Error still gives a record', async ({ site }) => {
    const records = await recordsOf(site, ['text', 42, null, undefined, { message: 'plain', code: 'X' }]);

    expect(records.map(({ message }) => message)).toEqual(['text', '42', 'null', 'undefined', 'plain']);
    expect(records.map(({ kind, path }) => `${kind} ${path}`)).toEqual(Array(5).fill('unknown p/throw'));
  });

  it('F1: an error with cycles, a huge field, a function or a getter that throws still gives a record', async ({
    site,
  }) => {
    const circular = new Error('circular');
    Object.assign(circular, { self: circular, cause: circular });
    const huge = withFields({ body: 'x'.repeat(5_000_000), id: 7 }, new Error('huge'));
    const awkward = Object.defineProperty(withFields({ callback: same }, new Error('awkward')), 'trap', {
      enumerable: true,
      get: throwing(),
    });

    const records = await recordsOf(site, [circular, huge, awkward]);

    expect(records).toMatchObject([
      { message: 'circular' },
      { message: 'huge', fields: { id: 7 } },
      { message: 'awkward' },
    ]);
  });

  it('F2: the kind comes from the class', async ({ site }) => {
    const thrown = [new TypeError('x'), new SyntaxError('x'), new DOMException('x', 'TimeoutError'), fault('device')];

    const records = await recordsOf(site, thrown);

    expect(records.map(({ kind }) => kind)).toEqual(['logic', 'invalidData', 'timeout', 'device']);
  });

  it('F2: the kind comes from the code, also that of a cause', async ({ site }) => {
    const thrown = ['ECONNRESET', 'ETIMEDOUT', 'ENOMEM', 'ERR_MEMORY_ALLOCATION_FAILED', 'ENOENT', 'EACCES'].map(
      (code) => withFields({ code }),
    );

    const records = await recordsOf(site, [...thrown, new TypeError('fetch failed', { cause: thrown[0] })]);

    expect(records.map(({ kind }) => kind)).toEqual([
      'network',
      'timeout',
      'outOfMemory',
      'outOfMemory',
      'notFound',
      'permissionDenied',
      'network',
    ]);
  });

  it('F2: HTTP 408, 429 and 5xx are transient, and 400, 403 and 404 are not', async ({ site }) => {
    const records = await recordsOf(
      site,
      [408, 429, 500, 503, 400, 403, 404].map((status) => withFields({ status })),
    );

    expect(records.map(isTransient)).toEqual([true, true, true, true, false, false, false]);
    expect(records.slice(4).map(({ kind }) => kind)).toEqual(['invalidData', 'permissionDenied', 'notFound']);
  });

  it('F2: the words of a message do not decide the kind', async ({ site }) => {
    const records = await recordsOf(site, [
      new Error('ECONNRESET'),
      new Error('timeout 503'),
      new Error('out of memory'),
    ]);

    expect(records.map(({ kind }) => kind)).toEqual(['unknown', 'unknown', 'unknown']);
  });

  it('F2: network, timeout and outOfMemory are transient; device and unknown only if marked', async ({ site }) => {
    const kinds = [
      'network',
      'timeout',
      'outOfMemory',
      'invalidData',
      'notFound',
      'permissionDenied',
      'logic',
      'device',
      'unknown',
    ] as const;
    const marked = [fault('device', 'x', { retryable: true }), new PipelineError('x', { retryable: true })];

    const records = await recordsOf(site, [...kinds.map((kind) => fault(kind)), ...marked]);

    expect(records.map(isTransient)).toEqual([true, true, true, false, false, false, false, false, false, true, true]);
  });

  it('F2: a result that misses its output schema is invalidData, and the message names the field', async ({ site }) => {
    const p = pipeline('p', (flow, score: Ref) =>
      flow.step('score', score, (value) => ({ score: value }), { output: z.object({ score: z.number() }) }),
    );

    const { failure } = await site.fail(p, 'high');

    expect(failure).toMatchObject({ kind: 'invalidData', path: 'p/score' });
    expect(failure.message).toContain('score: ');
  });

  it.for(['assertion', 'definition', 'schema', 'cancelled', 'deadline', 'crashed', 'raised'] as const)(
    'F3: a failure of the kind %s passes retries, a policy, a union and a timein',
    async (kind, { site }) => {
      const handler = vi.fn(throwing(fault(kind)));
      const fallback = vi.fn(same<number[]>);
      const p = pipeline('p', (flow, rows: Ref<number[]>) =>
        flow.timein('box', 0, {
          primary: (f) => {
            const bad = f.step('bad', rows, handler, {
              retryOn: [Error],
              maxRetries: 2,
              ignoreOn: [kind],
              onError: 'ignore',
            });
            return f.union('all', [bad, rows]);
          },
          fallback: (f) => f.step('spare', rows, fallback),
        }),
      );

      const { failure } = await site.fail(p, [1]);

      expect(failure).toMatchObject({ kind, path: 'p/box/bad' });
      expect(handler).toHaveBeenCalledTimes(1);
      expect(fallback).not.toHaveBeenCalled();
    },
  );

  it('F3: an assert hands on its input, or fails as an assertion with its message', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.assert('check', rows, (all) => all.length > 0, 'No rows.'),
    );
    const runtime = await site.worker([p]);

    expect((await runtime.run(p, [1])).value).toEqual([1]);
    expect((await runError(runtime.run(p, []))).failure).toMatchObject({ kind: 'assertion', message: 'No rows.' });
  });

  it("F3: an input that misses the pipeline's schema fails as schema before any handler runs", async ({ site }) => {
    const handler = vi.fn(same);
    const p = pipeline({ name: 'p', input: z.object({ id: z.number() }) }, (flow, user) =>
      flow.step('a', user, handler),
    );
    const runtime = await site.worker([p]);

    const { failure } = await runError(runtime.run('p', { id: 'seven' }));

    expect(failure.kind).toBe('schema');
    expect(failure.message).toContain('id: ');
    expect(handler).not.toHaveBeenCalled();
  });

  it("F3: an input that misses a called pipeline's schema is not absorbed by a union", async ({ site }) => {
    const inner = pipeline({ name: 'inner', input: z.array(z.number().positive()) }, (flow, rows) =>
      flow.step('a', rows, same<number[]>),
    );
    const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.union('all', [flow.call('sub', inner, rows), rows]));

    expect((await site.fail(p, [-1])).failure.kind).toBe('schema');
  });

  it('F3: a pipeline that is picked by name and missing is a definition failure that a union does not absorb', async ({
    site,
  }) => {
    const p = pipeline('p', (flow, name: Ref<string>) => {
      const picked = flow.call<Ref<string>, number[]>('sub', name, name);
      return flow.union('all', [picked, flow.step('good', name, () => [1])]);
    });

    const { failure } = await site.fail(p, 'nowhere');

    expect(failure).toMatchObject({ kind: 'definition', path: 'p/sub' });
    expect(failure.message).toContain("'nowhere'");
  });

  it('F3: a cycle of calls that shows only at run time is a definition failure', async ({ site }) => {
    const p = pipeline('p', (flow, name: Ref<string>) => flow.call('again', name, name));

    const { failure } = await site.fail(p, 'p');

    expect(failure.kind).toBe('definition');
    expect(failure.message).toContain('cycle');
  });

  it('F3: a column that a map reads and the rows lack is a definition failure, whatever the policy', async ({
    site,
  }) => {
    const p = pipeline('p', (flow, rows: Ref<{ title?: string; name?: string }[]>) =>
      flow.map('m', rows, same, { on: 'title', as: 'copy', onError: 'ignore' }),
    );

    const { failure } = await site.fail(p, [{ name: 'Up' }]);

    expect(failure.kind).toBe('definition');
    expect(failure.message).toContain("'title'");
  });

  it('F3: a union branch that is not rows is a schema failure', async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<number[]>) =>
      flow.union('all', [input, flow.step('a', input, () => [1])]),
    );
    const runtime = await site.worker([p]);

    expect((await runError(runtime.run('p', { not: 'rows' }))).failure).toMatchObject({
      kind: 'schema',
      path: 'p/all',
    });
  });
});

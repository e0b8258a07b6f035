import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, wrap, type Context, type Ref } from 'spillway';
import { expect, vi } from 'vitest';
import { onBothEngines, runError } from '../../support/harness.ts';
import { fail, gaps, given, lost } from '../helpers.ts';

class TimeoutError extends Error {}
class ConnectionError extends Error {}
class ValueError extends Error {}
class IndexError extends Error {}

const errors = { index: IndexError, value: ValueError, type: TypeError, connection: ConnectionError, other: Error };
type Request = { input: keyof typeof errors | 'fine' };

/** One model call under all three lists. Its delay is shortened, which changes no decision. */
function combined(logPath: string) {
  const model = vi.fn((input: Request['input']) =>
    input === 'fine' ? 'label' : fail(new errors[input](`${input} error`)),
  );
  const guarded = wrap(model, {
    retryOn: [ConnectionError, TimeoutError],
    logOn: [ValueError, TypeError],
    ignoreOn: [IndexError],
    maxRetries: 5,
    backoff: 'linear',
    initialDelayMs: 2,
    logPath,
  });
  return {
    model,
    p: pipeline('p', (flow, rows: Ref<Request[]>) => flow.map('model', rows, guarded, { on: 'input', as: 'result' })),
  };
}

async function errorsIn(logPath: string): Promise<(string | undefined)[]> {
  const lines = (await readFile(logPath, 'utf8')).trimEnd().split('\n');
  return lines.map((line) => /\w+ error/.exec(line)?.[0]).sort();
}

onBothEngines('Aura', (it) => {
  it('a wrapped API call that times out twice is retried after 200 and 400 ms, and fills its column', async ({
    site,
  }) => {
    const times: number[] = [];
    const callApi = (input: string, ctx: Context): string => (
      times.push(Date.now()),
      ctx.attempt < 3 ? fail(new TimeoutError()) : input.toUpperCase()
    );
    const patient = wrap(
      callApi,
      { retryOn: [TimeoutError], maxRetries: 3, backoff: 'exponential', initialDelayMs: 200, maxDelayMs: 5000 },
      'patient',
    );
    const p = pipeline('p', (flow, rows: Ref<{ input: string }[]>) =>
      flow.map('api', rows, patient, { on: 'input', as: 'result' }),
    );

    const { value } = await site.run(p, [{ input: 'hi' }]);

    expect(value).toEqual([{ input: 'hi', result: 'HI' }]);
    expect(gaps(times)[0]).toBeGreaterThanOrEqual(200);
    expect(gaps(times)[1]).toBeGreaterThanOrEqual(400);
    expect(patient.name).toBe('patient');
  });

  it('with three lists, an index error is nulled quietly, and value and type errors are nulled and filed', async ({
    site,
  }) => {
    const logPath = join(site.dir, 'model.log');
    const { model, p } = combined(logPath);
    const runtime = await site.worker([p]);

    const result = await runtime.run(p, [{ input: 'index' }, { input: 'value' }, { input: 'fine' }, { input: 'type' }]);
    await runtime.close();

    expect(result.value.map((row) => row.result)).toEqual([null, null, 'label', null]);
    expect(lost(result)).toEqual(['p/model ignored 1', 'p/model logged 2']);
    expect(model).toHaveBeenCalledTimes(4);
    expect(await errorsIn(logPath)).toEqual(['type error', 'value error']);
  });

  it('with three lists, a connection error is filed before each of five retries, and then raised', async ({ site }) => {
    const logPath = join(site.dir, 'model.log');
    const { model, p } = combined(logPath);
    const runtime = await site.worker([p]);

    const { failure } = await runError(runtime.run(p, [{ input: 'connection' }]));
    await runtime.close();

    expect(failure.classes).toEqual(['ConnectionError', 'Error']);
    expect(model).toHaveBeenCalledTimes(6);
    expect(await errorsIn(logPath)).toEqual(Array(5).fill('connection error'));
  });

  it('with three lists, an error that is in none is raised at once', async ({ site }) => {
    const { model, p } = combined(join(site.dir, 'model.log'));

    expect((await site.fail(p, [{ input: 'other' }])).failure.message).toBe('other error');
    expect(given(model)).toEqual(['other']);
  });

  it('one bad row nulls the whole batch of a vectorised function', async ({ site }) => {
    const roots = wrap((column: number[]) => column.map((n) => (n < 0 ? fail(new ValueError()) : Math.sqrt(n))), {
      onError: 'ignore',
    });
    const p = pipeline('p', (flow, rows: Ref<{ n: number }[]>) =>
      flow.mapBatches('roots', rows, roots, { on: 'n', as: 'root', batchSize: 2 }),
    );

    expect((await site.run(p, [{ n: 4 }, { n: -1 }, { n: 9 }])).value).toEqual([
      { n: 4, root: null },
      { n: -1, root: null },
      { n: 9, root: 3 },
    ]);
  });
});

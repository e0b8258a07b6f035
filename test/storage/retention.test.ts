import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { pipeline, PipelineError, type Context, type Ref, type Runtime } from 'spillway';
import { readRows, writeRows } from 'spillway/connectors';
import { expect, vi } from 'vitest';
import { fileWith } from '../connectors/folder.ts';
import { onBothEngines } from '../support/harness.ts';

const patiently = { timeout: 20_000, interval: 50 };
const retention = { maxAgeMs: 400 };

/** Its result is large enough to be a blob, and a negative input leaves a dead letter until `fixed` is set. */
const padded = pipeline('padded', (flow, n: Ref<number>) => {
  const padding = flow.step('pad', n, (value) => `${value}`.repeat(200_000));
  return flow.step(
    'check',
    { n, padding },
    (given, ctx) => {
      if (given.n < 0 && !ctx.get('fixed', false)) throw new PipelineError('Negative.', { kind: 'invalidData' });
      return given.padding.length;
    },
    { onError: 'deadLetter' },
  );
});

const listed = async (runtime: Runtime) => (await runtime.runs()).items.map(({ id }) => id);

onBothEngines('Retention', (it) => {
  it('removes a run that has ended, and frees its key', async ({ site }) => {
    const runtime = await site.worker([padded], { retention });
    const { id } = await runtime.run(padded, 1, { key: 'k' });

    await vi.waitFor(() => expect(runtime.inspect(id)).rejects.toThrow(`There is no run '${id}'`), patiently);
    await vi.waitFor(async () => expect(await listed(runtime)).toEqual([]), patiently);

    expect((await runtime.run(padded, 10, { key: 'k' })).value).toBe(400_000);
  });

  it('gives the next run with that key idempotency keys of its own', async ({ site }) => {
    const keyed = pipeline('keyed', (flow, n: Ref<number>) => flow.step('key', n, (_, ctx) => ctx.idempotencyKey));
    const runtime = await site.worker([keyed], { retention });
    const first = await runtime.run(keyed, 1, { key: 'k' });
    await vi.waitFor(async () => expect(await listed(runtime)).toEqual([]), patiently);

    const second = await runtime.run(keyed, 1, { key: 'k' });

    expect(second.id).toBe(first.id);
    expect(second.value).not.toBe(first.value);
  });

  it('lists a run that ends just as it is asked for', async ({ site }) => {
    const [runtime, client] = [await site.worker([padded]), await site.client()];
    const ids: string[] = [];
    for (let count = 0; count < 12; count++) {
      ids.unshift((await runtime.run(padded, 1)).id);
      expect((await listed(client)).sort()).toEqual(ids.toSorted());
    }
  });

  it('D2: keeps a run with an open letter under its id, with all that its replay needs, and removes its batch neighbours', async ({
    site,
  }) => {
    const runtime = await site.worker([padded], { retention });
    const [neighbour, lettered] = await Promise.all([runtime.run(padded, 1), runtime.run(padded, -1)]);

    await vi.waitFor(() => expect(runtime.inspect(neighbour.id)).rejects.toThrow('There is no run'), patiently);
    await runtime.close();

    const later = await site.worker([padded]);
    expect(await listed(later)).toEqual([lettered.id]);
    expect((await site.letters()).map(({ id }) => id)).toEqual(lettered.losses[0]?.deadLetterIds);
    expect(await later.deadLetters.replay(`${lettered.id}.1`, { params: { fixed: true } })).toMatchObject([
      { id: lettered.id, status: 'succeeded', revision: 2, value: 400_000 },
    ]);
  });

  it('keeps the table under the patches of a run whose batch neighbours are removed', async ({ site }) => {
    const file = fileWith('in.csv', `id,price,text\n1,1.50,${'x'.repeat(200_000)}\n2,2.50,y\n`);
    const priced = pipeline('priced', (flow, failing: Ref<number>) => {
      const rows = flow.source('read', failing, () => readRows<{ id: number }>(file));
      const tagged = flow.map('tag', rows, () => 'a', { as: 'tag' });
      const check = (given: { tagged: { id: number }; failing: number }, { revision }: Context) => {
        if (given.tagged.id === given.failing && revision === 1)
          throw new PipelineError('No.', { kind: 'invalidData' });
        return { ...given.tagged, text: '' };
      };
      return flow.map('check', { tagged, failing }, check, { by: 'tagged', onError: 'deadLetter' });
    });
    const runtime = await site.worker([priced], { retention });
    const [neighbour, { id }] = await Promise.all([runtime.run(priced, 0), runtime.run(priced, 2)]);
    await vi.waitFor(() => expect(runtime.inspect(neighbour.id)).rejects.toThrow('There is no run'), patiently);
    await runtime.close();
    const later = await site.worker([priced]);

    await later.deadLetters.replay({ run: id });

    await writeRows(file, later.rows(id));
    expect(readFileSync(file, 'utf8')).toBe('id,price,text,tag\n1,1.50,"",a\n2,2.50,"",a\n');
  });

  it('removes a run once its letters are discarded', async ({ site }) => {
    const runtime = await site.worker([padded], { retention });
    await runtime.run(padded, -1);

    expect(await runtime.deadLetters.discard({})).toBe(1);

    await vi.waitFor(async () => expect(await listed(runtime)).toEqual([]), patiently);
  });

  it('keeps a run that has not ended', async ({ site }) => {
    const unserved = pipeline('unserved', (_flow, n: Ref<number>) => n);
    const runtime = await site.worker([padded], { retention });
    const waiting = await runtime.submit(unserved, 7);
    await runtime.run(padded, 1);

    await vi.waitFor(async () => expect(await listed(runtime)).toEqual([waiting]), patiently);

    expect((await (await site.worker([unserved])).result(waiting)).value).toBe(7);
  });

  it('refuses new runs in a store that is nearly full, and finishes those that it has', async ({ site }) => {
    const notified = pipeline('notified', (_flow, size: Ref<number>) => size);
    const sized = pipeline('sized', (flow, bytes: Ref<Buffer>) => {
      const size = flow.step('size', bytes, ({ length }) => length);
      flow.call('notify', notified, size, { async: true });
      return size;
    });
    const client = await site.open({ maxBytes: 40_000_000 });
    const accepted: string[] = [];
    let refusal: unknown;

    for (let tries = 0; tries < 400 && !refusal; tries++) {
      await client.submit(sized, randomBytes(200_000)).then(
        (id) => accepted.push(id),
        (error) => (refusal = error),
      );
    }

    expect(refusal).toMatchObject({
      name: 'UsageError',
      message: expect.stringMatching(/The store is [89]\d% full, so it takes no new runs/),
    });
    const worker = await site.worker([sized], { maxBytes: 40_000_000 });
    const results = await Promise.all(accepted.map((id) => worker.result(id)));
    expect(new Set(results.map(({ value }) => value))).toEqual(new Set([200_000]));
  });
});

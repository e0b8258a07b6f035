import { createHash, randomBytes } from 'node:crypto';
import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';
import { aMoment, fail, fault, same, upTo } from './helpers.ts';

const rich = () => ({
  date: new Date('2020-02-29T12:00:00.123Z'),
  numbers: [2n ** 80n, -1n, 2 ** 53 - 1, -0, NaN, -Infinity, 0.1],
  map: new Map<unknown, unknown>([
    [1, 'one'],
    ['1', { set: new Set([1n, 'two']) }],
  ]),
  typed: [new Float32Array([1.5]), new BigInt64Array([-3n]), new Uint8Array([255]), Buffer.from('hi')],
  absent: undefined,
  holes: [undefined, null],
  text: 'naïve 🎬 \u0000',
});

const limit = 1024 * 1024;
const sizes: [string, number][] = [
  ['just under', limit - 64],
  ['just over', limit + 64],
  ['50 times', 50 * limit],
];
const textOf = (bytes: number): string => randomBytes(bytes / 2).toString('hex');
const digest = (text: unknown): string => createHash('sha1').update(String(text)).digest('hex');

onBothEngines('Values', (it) => {
  it('R2: what a handler does to its input is not seen by its retry', async ({ site }) => {
    const spoil = (row: { tags: string[] }, ctx: Context): string[] => (
      row.tags.push('x'),
      ctx.attempt < 3 ? fail(fault('network')) : row.tags
    );
    const p = pipeline('p', (flow, rows: Ref<{ tags: string[] }[]>) => ({
      step: flow.step('step', rows, (all, ctx) => all.map((row) => spoil(row, ctx)), retry.fixed(2, 1)),
      map: flow.map('map', rows, spoil, retry.fixed(2, 1)),
    }));

    expect((await site.run(p, [{ tags: [] }])).value).toEqual({ step: [['x']], map: [['x']] });
  });

  it.for([true, false])('R2: nor by a fallback, a sibling or the caller (durable: %s)', async (durable, { site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const boxed = flow.timein('box', 0, {
        primary: (f) => f.step('spoil', rows, (all): number[] => (all.push(9), fail(fault('network')))),
        fallback: (f) => f.step('spare', rows, same),
      });
      return { boxed, sibling: flow.step('sibling', rows, same, { after: boxed }), rows };
    });
    const input = [1];

    expect((await site.run(p, input, { durable })).value).toEqual({ boxed: [1], sibling: [1], rows: [1] });
    expect(input).toEqual([1]);
  });

  it('R2: each row and each partition gets its own copy of the inputs that go whole', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const input = { rows, seen: flow.step('seen', rows, (): number[] => []) };
      return {
        mapped: flow.map('map', input, ({ seen }) => seen.push(1), { by: 'rows' }),
        parted: flow.partition('parts', input, ({ seen }) => [seen.push(1)], { by: 'rows', size: 1 }),
      };
    });

    expect((await site.run(p, [1, 2])).value).toEqual({ mapped: [1, 1], parted: [1, 1] });
  });

  it('R2: a letter has the input as it was before the handler changed it', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<{ n: number }[]>) =>
      flow.map('m', rows, (row) => (row.n++, fail(fault('logic'))), { onError: 'deadLetter' }),
    );

    await site.run(p, [{ n: 1 }]);

    expect(await site.letters()).toMatchObject([{ input: { n: 1 } }]);
  });

  it('R2: changing a result after returning it, or an input after submitting it, changes nothing', async ({ site }) => {
    const kept = [1];
    const p = pipeline('p', (flow, rows: Ref<number[]>) => {
      const first = flow.step('first', rows, () => kept);
      return { rows, first, late: flow.step('late', first, () => aMoment().then(() => void kept.push(2))) };
    });
    const runtime = await site.worker([p]);
    const input = [1];

    const running = runtime.run(p, input);
    input.push(2);

    expect((await running).value).toMatchObject({ rows: [1], first: [1] });
  });

  it.for([true, false])(
    'R2: dates, big integers, maps, sets, typed arrays and undefined arrive as they left (durable: %s)',
    async (durable, { site }) => {
      const p = pipeline('p', (flow, rows: Ref<unknown[]>) =>
        flow.partition('parts', flow.map('map', flow.step('step', rows, same<unknown[]>), same), same<unknown[]>, {
          size: 1,
        }),
      );
      const worker = await site.worker([p]);
      const client = await (durable ? site.client() : site.onlineCaller(worker));

      expect((await worker.run(p, [rich(), undefined], { durable })).value).toStrictEqual([rich(), undefined]);
      expect((await client.run(p, [rich(), undefined], { durable })).value).toStrictEqual([rich(), undefined]);
    },
  );

  it('R2: undefined as an input and as a result stays undefined', async ({ site }) => {
    const p = pipeline('p', (flow, input: Ref<undefined>) => flow.step('a', input, same));
    await site.worker([p]);

    expect(await (await site.client()).run(p, undefined)).toMatchObject({ status: 'succeeded', value: undefined });
  });

  it.for<[string, unknown]>([
    ['a function', same],
    ['a symbol', Symbol('s')],
    ['an instance of a class', new URL('http://localhost')],
  ])('R2: a result that holds %s is a schema failure that names the place', async ([, odd], { site }) => {
    const p = pipeline('p', (flow, input: Ref<null>) =>
      flow.step('a', input, () => ({ items: [{}, { odd }] }), { onError: 'ignore' }),
    );

    const { failure } = await site.fail(p, null);

    expect(failure).toMatchObject({ kind: 'schema', path: 'p/a' });
    expect(failure.message).toContain('.items[1].odd');
  });

  it('R2: a row that cannot be carried is a schema failure too', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.map('m', rows, () => ({ odd: same }), { onError: 'deadLetter' }),
    );

    const { failure } = await site.fail(p, [1]);

    expect(failure.kind).toBe('schema');
    expect(failure.message).toContain('.odd');
  });

  it('R2: an input that cannot be carried is refused, and the place is named', async ({ site }) => {
    const runtime = await site.worker([pipeline('p', (flow, input: Ref) => flow.step('a', input, same))]);

    await expect(runtime.run('p', { user: { greet: same } })).rejects.toThrow('.user.greet');
  });

  it.for(sizes)('carries an input and an output of %s the message limit', async ([, bytes], { site }) => {
    const [input, output] = [textOf(bytes), textOf(bytes)];
    const p = pipeline('p', (flow, text: Ref<string>) => ({
      seen: flow.step('read', text, digest),
      made: flow.step('write', text, () => output),
    }));
    await site.worker([p]);

    const { value } = await (await site.client()).run(p, input);

    expect([value.seen, digest(value.made)]).toEqual([digest(input), digest(output)]);
  });

  it.for(sizes)('carries a value of %s the message limit with durable: false', async ([, bytes], { site }) => {
    const input = textOf(bytes);
    const worker = await site.worker([pipeline('p', (flow, text: Ref<string>) => flow.step('a', text, same))]);

    const { value } = await (await site.onlineCaller(worker)).run('p', input, { durable: false });

    expect(digest(value)).toBe(digest(input));
  });

  it.for(sizes)(
    'records an error of %s the message limit, and keeps an input as large in its letter',
    async ([, bytes], { site }) => {
      const input = textOf(bytes);
      const p = pipeline('p', (flow, text: Ref<string>) =>
        flow.step('a', text, (body) => fail(Object.assign(new Error(body), { body, code: 'HUGE' }))),
      );
      await site.worker([p]);
      const client = await site.client();

      const { failure } = await runError(client.run(p, input));

      expect([failure.code, failure.message.slice(0, 100)]).toEqual(['HUGE', input.slice(0, 100)]);
      expect((await client.deadLetters.list()).items.map((letter) => digest(letter.input))).toEqual([digest(input)]);
    },
  );

  it('carries, holds and heals single rows that are over the message limit', async ({ site }) => {
    const rows = upTo(3).map(() => textOf(limit + 64));
    const p = pipeline('p', (flow, texts: Ref<string[]>) =>
      flow.map('m', texts, (text, ctx) => (text === rows[1] && ctx.revision === 1 ? fail(fault('network')) : text), {
        onError: 'deadLetter',
      }),
    );
    const runtime = await site.worker([p]);
    const { id } = await runtime.run(p, rows);

    await runtime.deadLetters.replay({ run: id });

    expect((await runtime.result<string[]>(id)).value.map(digest)).toEqual(rows.map(digest));
  });
});

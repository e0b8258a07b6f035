import { pipeline, type DeadLetter, type Ref, type Runtime } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../support/harness.ts';

function positive(n: number) {
  if (n < 0) throw new Error('Negative.');
  return n;
}

const rowwise = pipeline('rowwise', (flow, rows: Ref<number[]>) =>
  flow.map('a', rows, positive, { onError: 'deadLetter' }),
);
const batched = pipeline('batched', (flow, rows: Ref<number[]>) =>
  flow.mapBatches('a', rows, (batch) => batch.map(positive), { batchSize: 2 }),
);

async function open({ deadLetters }: Runtime, run?: string): Promise<DeadLetter[]> {
  return (await deadLetters.list({ run, limit: 10_000 })).items;
}

const negated = (letters: DeadLetter[]) => new Map(letters.map(({ id, input }) => [id, -(input as number)]));

async function all<T>(items: AsyncIterable<T> | undefined): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items ?? []) found.push(item);
  return found;
}

onBothEngines('A replay with edits', (it) => {
  it('gives each row its own, across chunks and in any order, as one revision of each run', async ({ site }) => {
    const runtime = await site.worker([rowwise]);
    const numbers = Array.from({ length: 3000 }, (_, at) => at + 1);
    const signed = numbers.map((n) => (n % 3 ? -n : n));
    const [large, small] = [await runtime.run(rowwise, signed), await runtime.run(rowwise, [-7, 8])];

    const outcomes = await runtime.deadLetters.replay({}, { edits: negated((await open(runtime)).reverse()) });

    expect(outcomes).toMatchObject([
      { id: small.id, status: 'succeeded', revision: 2, value: [7, 8] },
      { id: large.id, status: 'succeeded', revision: 2, value: numbers },
    ]);
  });

  it('leaves the other letters their inputs, and keeps an edit that fails', async ({ site }) => {
    const runtime = await site.worker([rowwise]);
    const { id } = await runtime.run(rowwise, [-1, -2, -3]);
    const idOf = new Map((await open(runtime)).map((letter) => [letter.input, letter.id]));
    const edits = { [`${idOf.get(-1)}`]: 1, [`${idOf.get(-3)}`]: -30 };

    expect(await runtime.deadLetters.replay({ run: id }, { edits })).toMatchObject([{ value: [1] }]);
    expect(new Set((await open(runtime)).map(({ input }) => input))).toEqual(new Set([-2, -30]));
  });

  it('edits steps and rows together', async ({ site }) => {
    const p = pipeline('p', (flow, rows: Ref<number[]>) =>
      flow.union('all', [
        flow.map('rows', rows, positive, { onError: 'deadLetter' }),
        flow.step('one', rows, (given) => given.map(positive)),
        flow.step('two', rows, (given) => given.map(positive)),
      ]),
    );
    const runtime = await site.worker([p]);
    await runtime.run(p, [-1, 2]);
    const inputs: Record<string, unknown> = { rows: 1, one: [10], two: [100, 200] };
    const edits = new Map((await open(runtime)).map(({ id, path }) => [id, inputs[path.split('/')[1] as string]]));

    const [healed] = await runtime.deadLetters.replay({}, { edits });

    expect(healed).toMatchObject({ status: 'succeeded', revision: 2 });
    expect((healed?.value as number[]).toSorted((a, b) => a - b)).toEqual([1, 2, 10, 100, 200]);
  });

  it('replays no run if an edit of another does not fit its batch', async ({ site }) => {
    const runtime = await site.worker([rowwise, batched]);
    await runError(runtime.run(batched, [1, -2]));
    const { id } = await runtime.run(rowwise, [-1]);
    const [row, batch] = (await open(runtime)).map((letter) => letter.id) as [string, string];

    for (const rerunSteps of [false, true]) {
      await expect(runtime.deadLetters.replay({}, { edits: { [row]: 1, [batch]: [2] }, rerunSteps })).rejects.toThrow(
        `Letter ${batch}: batched/a/0 failed on a batch of 2`,
      );
    }
    expect(await runtime.result(id)).toMatchObject({ revision: 1 });
    expect(await runtime.deadLetters.replay({}, { edits: { [row]: 1, [batch]: [3, 4] } })).toMatchObject([
      { value: [1] },
      { value: [3, 4] },
    ]);
  });

  it('is refused if an edit would be lost', async ({ site }) => {
    const runtime = await site.worker([rowwise]);
    const { deadLetters } = runtime;
    const { id } = await runtime.run(rowwise, [-1, -2]);
    const [first, second] = [`${id}.1`, `${id}.2`];

    await expect(deadLetters.replay(first, { edits: { [second]: 1 } })).rejects.toThrow(`'${second}', which is not`);
    await expect(deadLetters.replay({}, { edits: { nonsense: 1 } })).rejects.toThrow("'nonsense', which is not");
    await expect(deadLetters.replay({}, { edits: [1] as never })).rejects.toThrow('a Map or an object');
    await expect(deadLetters.replay(first, { edits: {}, input: 1 })).rejects.toThrow('Leave out one');
    await deadLetters.discard(first);
    await expect(deadLetters.replay([first, second], { edits: { [first]: 1, [second]: 2 } })).rejects.toThrow(
      `Letter ${first}: it has been replayed or discarded already`,
    );
    expect(await deadLetters.get(second)).toMatchObject({ state: 'open', failures: [{}] });
  });

  it('can be prepared with getMany, which also tells what healed a letter', async ({ site }) => {
    const runtime = await site.worker([rowwise]);
    const { id } = await runtime.run(rowwise, [5, -1, -1]);
    await runtime.deadLetters.replay(`${id}.1`, { edits: { [`${id}.1`]: 9 } });

    const letters = await all(runtime.deadLetters.getMany([`${id}.2`, 'nonsense', `${id}.3`, 'x-0.1', `${id}.1`]));

    expect(letters).toMatchObject([
      { id: `${id}.1`, state: 'replayed', input: -1, healedWith: { input: 9 } },
      { id: `${id}.2`, state: 'open', input: -1, healedWith: undefined },
    ]);
    expect(await all(letters[1]?.nodeRows)).toEqual([5, -1, -1]);
  });
});

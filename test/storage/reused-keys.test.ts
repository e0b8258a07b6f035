import { randomBytes } from 'node:crypto';
import { listedBatches, Submitter, Sweeper } from '@spillway/journal';
import type { Engine } from '@spillway/engine';
import { valueOf } from '@spillway/values';
import { pipeline, type Ref } from 'spillway';
import { expect, it, onTestFinished, vi } from 'vitest';
import { all } from '../contract/contract-kit.ts';
import { Site } from '../support/harness.ts';
import { openStore, storeOn } from './kit.ts';

const echo = pipeline('echo', (flow, bytes: Ref<Buffer>) =>
  flow.step('echo', bytes, (given) => (given.length === 600_001 ? Promise.reject(new Error('Odd.')) : given), {
    onError: 'deadLetter',
  }),
);

/** A sweeper for which every ended run has expired, whoever's turn it is. */
async function startSweeper(engine: Engine) {
  await engine.logs.remove('sweeper');
  const sweeper = new Sweeper(storeOn(engine), [], { maxAgeMs: -1 });
  sweeper.start();
  return sweeper;
}

const steps = {
  'removing the journal': (engine: Engine) => [engine.logs, 'remove', 'journal/'],
  'removing the blobs': (engine: Engine) => [engine.blobs, 'remove', ''],
  'removing the listing': (engine: Engine) => [engine.indexes, 'remove', 'runs'],
};

/** Holds up the engine's calls of that step until `wake`. */
function freezeBefore(step: keyof typeof steps, engine: Engine) {
  const [part, method, prefix] = steps[step](engine) as [Engine['logs'], 'remove', string];
  const call = part[method].bind(part);
  let wake!: () => void;
  const awake = new Promise<void>((resolve) => (wake = resolve));
  const frozen = new Promise<void>((resolve) => {
    vi.spyOn(part, method).mockImplementation(async (name, ...rest) => {
      if (name.startsWith(prefix)) await (resolve(), awake);
      return call(name, ...rest);
    });
  });
  return { frozen, wake };
}

it.each([
  ['nats', 'removing the journal', 10],
  ['nats', 'removing the journal', 600_000],
  ['embedded', 'removing the journal', 10],
  ['embedded', 'removing the blobs', 600_000],
  ['embedded', 'removing the listing', 10],
] as const)("on %s, a sweeper that froze before %s (%i bytes) spares the key's next run", async (kind, step, size) => {
  const { engine: open, worker, client } = await openStore(kind);
  const first = await worker([echo]);
  await first.run(echo, randomBytes(size), { key: 'weekly' });
  await first.close();
  const [slow, other] = [await open(), await open()];
  const { frozen, wake } = freezeBefore(step, slow);
  const late = await startSweeper(slow);
  await frozen;
  const prompt = await startSweeper(other);
  await vi.waitFor(async () => expect(await other.indexes.size('runs')).toBe(0), 10_000);
  await prompt.stop();
  const [second, input] = [await worker([echo]), randomBytes(600_001)];
  const { id } = await second.run(echo, input, { key: 'weekly' });
  await second.close();

  wake();
  await late.stop();

  const reader = await client();
  expect((await reader.runs()).items).toMatchObject([{ id, status: 'degraded' }]);
  const { items } = await reader.deadLetters.list();
  expect(items.map((letter) => input.equals(letter.input as Buffer))).toEqual([true]);
});

it("a sweeper that reads on into the journal of the key's next run spares that", async () => {
  const { engine: open, worker, client } = await openStore('nats');
  const first = await worker([echo]);
  await first.run(echo, randomBytes(600_000), { key: 'weekly' });
  await first.close();
  const [slow, other, user] = [await open(), await open(), await client()];
  const read = slow.logs.read.bind(slow.logs);
  let id: string | undefined;
  vi.spyOn(slow.logs, 'read').mockImplementation(async function* (log, after) {
    const records = await all(read(log, after));
    yield* records;
    if (id || !log.startsWith('journal/')) return;
    await other.logs.remove(log);
    id = await user.submit('echo', Buffer.from('next'), { key: 'weekly' });
    yield* read(log, records.at(-1)?.sequence ?? after);
  });

  const sweeper = await startSweeper(slow);
  await vi.waitFor(() => expect(id).toBeDefined(), 10_000);
  await sweeper.stop();

  expect(await user.inspect(id as string)).toMatchObject({ status: 'pending' });
});

async function* rowsThen(end: () => unknown) {
  for (let count = 0; count < 3000; count++) yield randomBytes(1000);
  await end();
}

it.each(['a duplicate', 'refused', 'a stream that breaks'])('a submit that is %s leaves nothing', async (how) => {
  const engine = await (await openStore('embedded')).engine();
  const store = storeOn(engine);
  await new Submitter(store, 'caller').submit('echo', valueOf(1), { key: 'taken' }).stored;
  const put = vi.spyOn(engine.blobs, 'put');
  const [submitter, large] = [new Submitter(store, 'caller'), valueOf(randomBytes(600_000))];

  if (how === 'a duplicate') expect(await submitter.submit('echo', large, { key: 'taken' }).stored).toBe(false);
  else if (how === 'refused') {
    vi.spyOn(engine, 'fullness').mockResolvedValue(0.9);
    await expect(submitter.submit('echo', large, {}).stored).rejects.toMatchObject({ code: 'storeFull' });
  } else {
    const rows = rowsThen(() => Promise.reject(new Error('Broken.')));
    await expect(submitter.submitRows('echo', rows, { key: 'free' }).stored).rejects.toThrow('Broken.');
  }

  expect(put).toHaveBeenCalled();
  await Promise.allSettled(put.mock.results.map(({ value }) => value as unknown));
  for (const [owner, name] of put.mock.calls)
    await expect(engine.blobs.get(owner, name).then(() => 'stored')).rejects.toMatchObject({ code: 'missing' });
  expect(await all(listedBatches(store, 'runs'))).toHaveLength(1);
});

it("a caller whose input breaks does not fail another caller of the key's run", async () => {
  const site = new Site();
  onTestFinished(() => site.close());
  const count = pipeline('count', (flow, rows: Ref<Buffer[]>) => flow.step('count', rows, ({ length }) => length));
  const runtime = await site.worker([count]);
  const [broken, whole] = [() => Promise.reject(new Error('Broken.')), () => Promise.allSettled([first])];

  const first: Promise<unknown> = runtime.run(count, rowsThen(broken), { key: 'k' });
  const second = runtime.run(count, rowsThen(whole), { key: 'k' });

  await expect(first).rejects.toThrow('Broken.');
  expect((await second).value).toBe(3000);
});

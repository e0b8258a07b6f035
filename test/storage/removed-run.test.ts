import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { Store } from '@spillway/journal';
import { systemClock } from '@spillway/base';
import { pipeline, type Ref } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { journalLog } from '../../libs/journal/src/log/records.ts';
import { JournalReader } from '../../libs/runtime/src/queries/journal-reader.ts';
import { Results } from '../../libs/runtime/src/client/results.ts';
import { all, quiet } from '../contract/contract-kit.ts';
import { Site } from '../support/harness.ts';

const echo = pipeline('echo', (_flow, n: Ref<number>) => n);
const notFound = { name: 'UsageError', code: 'notFound' };

/** To whoever is following the run, `remove` is as if it had ended and expired between two looks. */
async function pendingRun() {
  const site = new Site();
  onTestFinished(() => site.close());
  const client = await site.client();
  const engine = await openEmbeddedEngine({ dir: join(site.dir, 'store'), logger: quiet });
  onTestFinished(() => engine.close());
  const store = new Store({ engine, clock: systemClock, logger: quiet, uniqueId: () => 'unused' });
  const id = await client.submit(echo, 1, { key: 'k' });
  const batch = id.slice(0, -2);
  return { client, store, id, batch, remove: () => engine.logs.remove(journalLog(batch)) };
}

it.each([false, true])('a watch of a run that is removed rejects (key used again: %s)', async (isReused) => {
  const { client, id, remove } = await pendingRun();
  const views = client.watch(id)[Symbol.asyncIterator]();
  await views.next();

  await remove();
  if (isReused) await client.submit(echo, 2, { key: 'k' });

  await expect(all({ [Symbol.asyncIterator]: () => views })).rejects.toMatchObject(notFound);
});

it('a cancel or a replay stops following a run that is removed', async () => {
  const { store, id, remove } = await pendingRun();
  const reader = new JournalReader(store, 'caller');
  const opened = await reader.open(id);

  await remove();

  await expect(reader.followToEnd(opened)).rejects.toMatchObject(notFound);
});

it('a wait for the result of a run that is removed rejects', async () => {
  const { store, batch, remove } = await pendingRun();
  const results = new Results(store, 'caller');
  onTestFinished(() => results.close());
  const { logs } = store.engine;
  const read = logs.read.bind(logs);
  logs.read = async function* (log, after) {
    await remove();
    yield* read(log, after);
  };

  await expect(results.wait({ batch, run: 0 })).rejects.toMatchObject(notFound);
});

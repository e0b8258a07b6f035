import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { BatchHistory, Store } from '@spillway/journal';
import { systemClock } from '@spillway/base';
import { pipeline, type Ref } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { relist } from '../../libs/journal/src/indexes/catalog.ts';
import { quiet } from '../cluster/quiet.ts';
import { Site } from '../support/harness.ts';

const failing = pipeline('failing', (flow, rows: Ref<number[]>) =>
  flow.map('fail', rows, () => Promise.reject(new Error('No.')), { onError: 'deadLetter' }),
);

it('a process that wakes and writes an old count of letters corrects it', async () => {
  const site = new Site();
  onTestFinished(() => site.close());
  const runtime = await site.worker([failing]);
  const { id } = await runtime.run(failing, [1, 2, 3]);
  await runtime.idle();
  const engine = await openEmbeddedEngine({ dir: join(site.dir, 'store'), logger: quiet });
  onTestFinished(() => engine.close());
  const store = new Store({ engine, clock: systemClock, logger: quiet, uniqueId: () => randomUUID().slice(-12) });
  const stale = await BatchHistory.read(store, id.slice(0, -2));
  await runtime.deadLetters.discard(`${id}.1`);

  await relist(store, stale);

  expect(await runtime.deadLetters.groups()).toMatchObject([{ count: 2 }]);
  expect((await runtime.overview()).openLetters).toBe(2);
});

import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { BatchHistory, command, Store, Submitter } from '@spillway/journal';
import { systemClock } from '@spillway/base';
import { valueOf } from '@spillway/values';
import { expect, it, onTestFinished, vi } from 'vitest';
import { moveOut } from '../../libs/journal/src/ownership/moves.ts';
import { journalLog } from '../../libs/journal/src/log/records.ts';
import { quiet } from '../cluster/quiet.ts';

async function batchOfTwo() {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-removed-'));
  const engine = await openEmbeddedEngine({ dir, logger: quiet });
  onTestFinished(() => engine.close().then(() => rmSync(dir, { recursive: true })));
  const store = new Store({ engine, clock: systemClock, logger: quiet, uniqueId: () => randomUUID().slice(-12) });
  const submitter = new Submitter(store, 'caller');
  const [{ batch }] = [submitter.submit('p', valueOf(0), {}), submitter.submit('p', valueOf(1), {})];
  await submitter.flush();
  return { engine, store, batch };
}

/** A batch as it was read before its second run moved out and retention removed the rest. */
async function staleHistory() {
  const { engine, store, batch } = await batchOfTwo();
  const history = await BatchHistory.read(store, batch);
  await moveOut(store, await BatchHistory.read(store, batch), [1]);
  await engine.logs.remove(journalLog(batch));
  return { cancel: (run: number) => command(store, history, [{ type: 'cancel', run }], 'caller', async () => {}) };
}

it('a command follows a run that moved out of a batch which has just been removed', async () => {
  expect(await (await staleHistory()).cancel(1)).toMatchObject([{ type: 'answer' }]);
});

it('a command for a run that has just been removed is refused', async () => {
  await expect((await staleHistory()).cancel(0)).rejects.toThrow('has ended and is no longer kept');
});

it('a batch that is removed while it is being read counts as gone, and a run that moved out is found', async () => {
  const { engine, store, batch } = await batchOfTwo();
  await moveOut(store, await BatchHistory.read(store, batch), [1]);
  const read = engine.logs.read.bind(engine.logs);
  vi.spyOn(engine.logs, 'read').mockImplementationOnce(async function* (log, after) {
    for await (const record of read(log, after)) {
      yield record;
      break;
    }
    await engine.logs.remove(log);
  });
  const history = new BatchHistory(store, batch);
  history.track(1);

  await history.refresh();

  expect(history.runs[0]).toBeUndefined();
  expect(history.homeOf(1).home.batch).toBe(`${batch}-1`);
});

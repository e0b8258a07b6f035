import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import { BatchHistory, command, Store, Submitter } from '@spillway/journal';
import { systemClock, valueOf } from '@spillway/protocol';
import { expect, it, onTestFinished } from 'vitest';
import { moveOut } from '../../libs/journal/src/moves.ts';
import { journalLog } from '../../libs/journal/src/records.ts';
import { quiet } from '../cluster/quiet.ts';

/** A batch of two runs, as it was read before the second moved out and retention removed the rest. */
async function staleHistory() {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-removed-'));
  const engine = await openEmbeddedEngine({ dir, logger: quiet });
  onTestFinished(() => engine.close().then(() => rmSync(dir, { recursive: true })));
  const store = new Store({ engine, clock: systemClock, logger: quiet, uniqueId: () => randomUUID().slice(-12) });
  const submitter = new Submitter(store, 'caller');
  const [{ batch }] = [submitter.submit('p', valueOf(0), {}), submitter.submit('p', valueOf(1), {})];
  await submitter.flush();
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

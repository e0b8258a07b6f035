import { LostBatches, Submitter } from '@spillway/journal';
import { decodeMessage, encodeMessage } from '@spillway/engine';
import { valueOf } from '@spillway/values';
import { pipeline, type Context, type Ref } from 'spillway';
import { describe, expect, it, vi } from 'vitest';
import { eventually, fail, fault, hanging, upTo } from '../conformance/helpers.ts';
import { all } from '../contract/contract-kit.ts';
import { engines } from '../support/harness.ts';
import { batchOf, openStore, storeOn, sweepLater } from './kit.ts';

const lettered = (handler: (n: number, ctx: Context) => number | Promise<number>) =>
  pipeline('p', (flow, n: Ref<number>) => flow.step('work', n, handler, { onError: 'deadLetter' }));

describe.each(engines)('On the %s engine', (kind) => {
  it("a replay that waits for a worker of its version is not queued for another version's", async () => {
    const { engine, worker, client } = await openStore(kind);
    const old = await worker([lettered(() => fail(fault('invalidData')))], { version: 'v1' });
    const { id } = await old.run('p', 1);
    await old.close();
    const stuck = hanging();
    const fixed = await worker([lettered(stuck.handler)], { version: 'v2', drainMs: 0 });
    (await client()).deadLetters.replay({ run: id }, { version: 'v2' }).catch(() => undefined);
    await stuck.started;
    await fixed.close();
    const own = await engine();
    const enqueue = vi.spyOn(own.queues, 'enqueue');

    await LostBatches.of(storeOn(own)).requeueIfLost(batchOf(id), 'p');
    expect(enqueue).not.toHaveBeenCalled();

    vi.spyOn(own.queues, 'depth').mockResolvedValue(0);
    vi.spyOn(own.queues, 'leased').mockImplementation(async function* () {});
    await LostBatches.of(storeOn(own)).requeueIfLost(batchOf(id), 'p');
    expect(enqueue.mock.calls.map(([queue]) => queue)).toEqual(['p/v2']);
  });

  it('a sweep asks a worker once whether it is alive, however many batches it has', async () => {
    const { engine, worker } = await openStore(kind);
    const stuck = hanging();
    const runtime = await worker([lettered(stuck.handler)], { drainMs: 0 });
    for (const n of upTo(5)) await runtime.submit('p', n);
    await eventually(async () => expect((await runtime.runs({ status: 'running' })).items).toHaveLength(5));
    const own = await engine();
    const probe = vi.spyOn(own.presence, 'probe');

    await sweepLater(own);

    expect(probe).toHaveBeenCalledTimes(1);
  });

  it('only one sweep reads the journal of a delayed run whose listing does not say when it is due', async () => {
    const { engine } = await openStore(kind);
    const own = await engine();
    vi.spyOn(own.queues, 'depth').mockResolvedValue(0);
    const startAt = Date.now() + 86_400_000;
    const { batch, stored } = new Submitter(storeOn(own), 'caller').submit('p', valueOf(1), { startAt });
    await stored;
    for (const { bytes } of await all(own.indexes.scan('delayed')))
      await own.indexes.put('runs', batch, encodeMessage({ ...(decodeMessage(bytes) as object), startAt: undefined }));
    await sweepLater(own);
    const last = vi.spyOn(own.logs, 'last');

    await sweepLater(own);

    expect(last).not.toHaveBeenCalledWith(`journal/${batch}`);
  });
});

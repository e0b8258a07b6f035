import { randomBytes } from 'node:crypto';
import { Submitter, Sweeper } from '@spillway/journal';
import { clockOf, steadyClock } from '@spillway/base';
import { EngineError, type Engine } from '@spillway/engine';
import { valueOf } from '@spillway/values';
import { pipeline, type Ref } from 'spillway';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually, same } from '../conformance/helpers.ts';
import { engines } from '../support/harness.ts';
import { openStore, storeOn } from './kit.ts';

const echo = pipeline('echo', (flow, n: Ref<number>) => flow.step('same', n, same));

/** Resolves when the call is made, which then never returns, as in a process that has died. */
function diesAt<Part extends object>(part: Part, method: keyof Part) {
  return new Promise((reached) => Object.assign(part, { [method]: () => new Promise(() => reached(undefined)) }));
}

const submit = (engine: Engine, input: unknown, key?: string) =>
  new Submitter(storeOn(engine), 'caller').submit('echo', valueOf(input), { key });

describe.each(engines)('On the %s engine', (kind) => {
  it('a sweep finishes a run whose submitter died before queueing it', async () => {
    const { site, engine, worker } = await openStore(kind);
    const dying = await engine();
    const died = diesAt(dying.queues, 'enqueue');
    const { id } = submit(dying, 7);
    await died;

    const runtime = await worker([echo], { retention: { maxAgeMs: 4000 } });

    await eventually(async () => expect((await runtime.runs()).items).toMatchObject([{ id, status: 'succeeded' }]));
    expect(site.logged('warn').filter((line) => line.includes('were not in its queue'))).toHaveLength(1);
  });

  it('whoever waits for a run of which only the journal is left gets its result', async () => {
    const { engine, worker } = await openStore(kind);
    const forgetful = await engine();
    vi.spyOn(forgetful.queues, 'enqueue').mockResolvedValue();
    vi.spyOn(forgetful.indexes, 'put').mockResolvedValue();
    const { id, stored } = submit(forgetful, 7);
    await stored;
    const runtime = await worker([echo]);

    expect((await runtime.result(id)).value).toBe(7);
    expect((await runtime.runs()).items).toMatchObject([{ id }]);
  });

  it('a submit that the queue has no room for is accepted, since its run will be run', async () => {
    const { engine, worker } = await openStore(kind);
    const crowded = await engine();
    vi.spyOn(crowded.queues, 'enqueue').mockRejectedValue(new EngineError('full', 'The queue is full.'));
    const { id, stored } = submit(crowded, 7);

    expect(await stored).toBe(true);
    expect((await (await worker([echo])).result(id)).value).toBe(7);
  });

  it.each([undefined, 'k'])('a sweep removes the large input of a submitter that died (key: %s)', async (key) => {
    const { engine } = await openStore(kind);
    const [dying, other] = [await engine(), await engine()];
    const put = vi.spyOn(dying.blobs, 'put');
    const died = diesAt(dying.logs, 'append');
    submit(dying, randomBytes(600_000), key);
    await died;
    const [owner = '', name = ''] = put.mock.calls[0] ?? [];
    expect((await other.blobs.get(owner, name)).length).toBeGreaterThan(600_000);

    const nextMonth = clockOf(steadyClock, () => Date.now() + 30 * 86_400_000);
    const sweeper = new Sweeper(storeOn(other, nextMonth), []);
    sweeper.start();
    onTestFinished(() => sweeper.stop());

    await eventually(async () => expect(await other.indexes.size('runs')).toBe(0));
    await expect(other.blobs.get(owner, name).then(() => 'stored')).rejects.toMatchObject({ code: 'missing' });
  });
});

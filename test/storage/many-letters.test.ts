import { pipeline, type Pipeline, type Ref, type Runtime } from 'spillway';
import { expect, onTestFinished, vi } from 'vitest';
import { JournalReader } from '../../libs/runtime/src/queries/journal-reader.ts';
import { fail, fault, gate, same, throwing, upTo } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';

/** Six full batches, which is more than a replay has in memory at once. */
const count = 1536;

/** Its runs fail until a replay sets the param `fixed`. */
const flaky = (handle: (n: number) => unknown = same) =>
  pipeline('flaky', (flow, input: Ref<number>) =>
    flow.step('call', input, (n, ctx) => (ctx.get('fixed', false) ? handle(n) : fail(fault('network')))),
  );
const fixed = { params: { fixed: true } };

/** Resolves with the ids of the runs, in the order of their inputs. */
async function failMany(runtime: Runtime, p: Pipeline<number>): Promise<string[]> {
  const ids = await Promise.all(upTo(count).map((n) => runtime.submit(p, n)));
  await Promise.allSettled(ids.map((id) => runtime.result(id)));
  await runtime.idle();
  return ids;
}

/** Counts the runs whose orders wait for an answer. */
function watchOrders(): { most: number } {
  const seen = { most: 0, now: 0 };
  const { command } = Object.getOwnPropertyDescriptors(JournalReader.prototype);
  const spy = vi.spyOn(JournalReader.prototype, 'command').mockImplementation(async function (this: unknown, ...args) {
    seen.most = Math.max(seen.most, (seen.now += args[1].length));
    const answers = await command.value?.apply(this, args);
    seen.now -= args[1].length;
    return answers ?? [];
  });
  onTestFinished(() => spy.mockRestore());
  return seen;
}

onBothEngines('Many failed runs', (it) => {
  it('are replayed two batches at a time, and slow ones keep no others from starting', async ({ site }) => {
    const allStarted = gate();
    let started = 0;
    const p = flaky((n) => (++started === count && allStarted.open(), allStarted.opened.then(() => n)));
    const runtime = await site.worker([p], { concurrency: 2 * count });
    const ids = await failMany(runtime, p);
    const orders = watchOrders();

    const outcomes = await runtime.deadLetters.replay({}, fixed);

    expect(orders.most).toBe(512);
    expect(outcomes.map(({ value }) => ids[(value as number) - 1])).toEqual(outcomes.map(({ id }) => id));
    expect(new Set(outcomes.map(({ id }) => id)).size).toBe(count);
  });

  it('have their outcomes in the order of the ids that were given', async ({ site }) => {
    const p = flaky();
    const runtime = await site.worker([p]);
    const ids = await failMany(runtime, p);
    const inputs = [1500, 3, 700, 1501, 300, 4, 1100];

    const outcomes = await runtime.deadLetters.replay(
      inputs.map((n) => `${ids[n - 1] ?? ''}.1`),
      fixed,
    );

    expect(outcomes.map(({ value }) => value)).toEqual(inputs);
  });

  it('are not replayed at all if the last of them is refused', async ({ site }) => {
    const handle = vi.fn(same<number>);
    const p = flaky(handle);
    const mailing = pipeline('mailing', (flow, rows: Ref<number[]>) =>
      flow.step('send', flow.map('read', rows, throwing(), { onError: 'deadLetter' }), same),
    );
    const runtime = await site.worker([p, mailing]);
    await runtime.run(mailing, [1]);
    await failMany(runtime, p);

    await expect(runtime.deadLetters.replay({}, fixed)).rejects.toThrow('would run mailing/send again');
    expect(handle).not.toHaveBeenCalled();
  });

  it('are discarded two batches at a time', async ({ site }) => {
    const p = flaky();
    const runtime = await site.worker([p]);
    await failMany(runtime, p);
    const orders = watchOrders();

    expect(await runtime.deadLetters.discard({})).toBe(count);
    expect(orders.most).toBe(512);
    expect(await site.letters()).toEqual([]);
  });
});

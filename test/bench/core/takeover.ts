import assert from 'node:assert/strict';
import { openRuntime, pipeline, type Ref } from 'spillway';
import { Rig, type EngineName } from '../rig.ts';
import { duration, medianOf, timed } from '../timing.ts';

const takeovers = 15;

/** From closing a worker in that round to an idle one calling the round's handler. */
function takeoverMs(engine: EngineName, round: number): Promise<number> {
  return Rig.use(engine, async (rig) => {
    let calls = 0;
    let onReached = (): void => undefined;
    const reached = () => new Promise<void>((resolve) => (onReached = resolve));
    const count = (n: number) => (calls++, n < round ? n + 1 : new Promise<number>(() => onReached()));
    const counting = pipeline(
      'counting',
      (flow, start: Ref<number>) =>
        flow.loop('rounds', start, (inner, n) => ({ next: inner.step('count', n, count) }), { times: round }).state,
    );
    const open = () => openRuntime({ ...rig.store, pipelines: [counting], drainMs: 0 });
    let worker = await open();
    await Promise.all([reached(), worker.submit(counting, 1)]);
    const ms = await medianOf(takeovers, async () => {
      const leaving = worker;
      worker = await open();
      const taken = timed(reached);
      // An idle embedded worker does not keep the process alive.
      const limit = setTimeout(() => assert.fail('No worker took the run over.'), 30_000);
      await leaving.close();
      return taken.finally(() => clearTimeout(limit));
    });
    await worker.close();
    assert.equal(calls, round + takeovers);
    return ms;
  });
}

export const takeover = (['embedded', 'nats'] as const).map((engine) => ({
  name: `core: taking over a loop at round 20,000, ${engine}`,
  measure: async () => {
    const late = await takeoverMs(engine, 20_000);
    const early = await takeoverMs(engine, 200);
    return `${(late / early).toFixed(2)} times round 200 (${duration(late)}, ${duration(early)}); wanted: at most 2`;
  },
}));

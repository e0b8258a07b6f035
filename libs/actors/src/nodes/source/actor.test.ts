import { systemClock } from '@spillway/base';
import { graphOf, pipeline, Registry } from '@spillway/graph';
import { Datum, valueOf, type BlobReader } from '@spillway/values';
import { expect, it, vi } from 'vitest';
import type { Host } from '../../run/host.ts';
import { RunActor } from '../../run/run-actor.ts';

const aTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

it('holds up a source that has started again until its rows have been compared with the stored ones', async () => {
  const p = pipeline('p', (flow, input) => flow.source('read', input, () => [1]));
  const dispatch = vi.fn<Host['dispatch']>(() => () => undefined);
  const host = {
    worker: 'w',
    clock: systemClock,
    registry: new Registry([p]),
    environment: () => undefined,
    dispatch,
    earlyResults: { isRead: () => false },
  };
  const request = { params: undefined, deadlineAt: undefined };
  new RunActor({ id: 'r-0', graph: graphOf(p), host: host as unknown as Host }, request, vi.fn()).start(valueOf(1));
  const reporter = (attempt: number) => (dispatch.mock.calls[attempt - 1] as Parameters<Host['dispatch']>)[1];
  let finishReading = (_rows: number[]): void => undefined;
  const blobs = { read: () => new Promise((resolve) => (finishReading = resolve)) } as unknown as BlobReader;
  await reporter(1)({ type: 'yielded', value: Datum.fromBlob({ owner: 'r', name: 'b', from: 0, to: 9 }, 1, blobs) });
  await reporter(1)({ type: 'lost', crashed: false });

  const goOn = vi.fn();
  void Promise.resolve(reporter(2)({ type: 'yielded', value: Datum.of([1]) })).then(goOn);
  await aTurn();
  expect(goOn).not.toHaveBeenCalled();

  finishReading([1]);
  await aTurn();
  expect(goOn).toHaveBeenCalledOnce();
});

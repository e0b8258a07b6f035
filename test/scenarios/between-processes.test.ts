import { expect, it } from 'vitest';
import { actorAt, eventually, statesOf, upTo, waitingToRetry } from '../conformance/helpers.ts';
import { useFleets } from '../support/fleet.ts';
import { module } from './fixture.ts';

const newFleet = useFleets(module);

it('a cancellation from another process, while retries wait, aborts what runs and starts nothing', async () => {
  const fleet = await newFleet();
  const workers = await Promise.all(upTo(2).map(() => fleet.worker('--concurrency', '2')));
  const id = await fleet.client.submit('troubled', upTo(6));
  await fleet.called('part', 6);
  for (const part of [0, 2, 4]) await waitingToRetry(fleet.client, id, `troubled/box/p/${part}`);

  expect(await fleet.shell.run('cancel', id)).toMatchObject({ status: 0 });

  expect(new Set((await fleet.called('aborted', 3)).map(({ pid }) => pid)).size).toBe(2);
  await Promise.all(workers.map((worker) => worker.end('SIGTERM')));
  expect([fleet.calls('part').length, fleet.calls('later').length]).toEqual([6, 0]);
  expect(new Set(Object.values(await statesOf(fleet.client, id)))).toEqual(new Set(['cancelled']));
});

it('an Error subclass with no name, thrown on another worker, matches its rule and reaches the letter whole', async () => {
  const fleet = await newFleet();
  await fleet.worker();
  const id = await fleet.client.submit('nameless', [1, 2, 3]);
  await eventually(async () => expect((await actorAt(fleet.client, id, 'nameless/m/0'))?.waitingFor).toBeDefined());
  const thrower = await fleet.worker('--pool', 'heavy');

  expect((await fleet.client.result(id)).value).toEqual([1, 3]);

  const failure = {
    ...{ code: 'QUOTA', message: 'over quota', classes: ['QuotaError', 'ServiceError', 'Error'] },
    fields: { tenant: { id: 7n, since: new Date(5) } },
    cause: { message: 'too many', classes: ['RangeError', 'Error'] },
    worker: expect.stringContaining(`-${thrower.pid}-`),
  };
  expect((await fleet.client.deadLetters.list()).items).toMatchObject([
    { input: 2, failures: [1, 2].map((attempt) => ({ ...failure, attempt })) },
  ]);
});

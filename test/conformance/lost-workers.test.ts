import { describe, expect, it } from 'vitest';
import { module } from '../scenarios/fixture.ts';
import { poison } from '../scenarios/fixtures/pipelines.ts';
import { useFleets } from '../support/fleet.ts';
import { engines, runError } from '../support/harness.ts';
import { actorAt } from './helpers.ts';

describe.for(engines)('Lost workers (%s)', (engine) => {
  const newFleet = useFleets(module, engine);

  it.for([
    ['a lost worker costs a restart, not a retry', 'SIGKILL', 1],
    ['a drained worker costs nothing', 'SIGTERM', undefined],
  ] as const)('R4: %s', async ([, signal, restarts]) => {
    const fleet = await newFleet();
    const worker = await fleet.worker('--drain-ms', '1');
    const id = await fleet.client.submit('chain', 4);
    const [{ key } = {}] = await fleet.called('second');

    await worker.end(signal);
    fleet.open();
    await fleet.worker();

    expect((await fleet.client.result(id)).value).toBe(4);
    expect(fleet.calls('first')).toHaveLength(1);
    expect(fleet.calls('second')).toMatchObject([
      { attempt: 1, key },
      { attempt: 1, key },
    ]);
    const second = await actorAt(fleet.client, id, 'chain/second');
    expect([second?.attempt, second?.restarts]).toEqual([1, restarts]);
  });

  it(
    'R4: a unit that exits its worker fails as crashed, and the rest of its batch finishes',
    { timeout: 60_000 },
    async () => {
      const fleet = await newFleet();
      const { client } = fleet;
      const ids = await Promise.all([1, 2, -1, 3, 4].map((n) => client.submit(poison, n)));
      const [poisoned = ''] = ids.splice(2, 1);

      const [error, ...neighbours] = await fleet.replacingWorkers(
        Promise.all([runError(client.result(poisoned)), ...ids.map((id) => client.result(id))]),
      );

      expect(error.failure).toMatchObject({ kind: 'crashed', path: 'poison/work', attempt: 1 });
      expect(neighbours).toMatchObject([1, 2, 3, 4].map((value) => ({ status: 'succeeded', value })));
      expect(fleet.calls('work').filter(({ value }) => value === -1)).toHaveLength(5);
      expect((await client.deadLetters.list()).items).toMatchObject([{ runId: poisoned, input: -1 }]);
    },
  );
});

describe('Lost supervisors (nats)', () => {
  const newFleet = useFleets(module);

  it('R7: the caller of a run that is not durable gets an error without waiting for a lease', async () => {
    const fleet = await newFleet();
    const worker = await fleet.worker('--lease-ms', '3600000');
    const failing = runError(fleet.client.run('chain', 1, { durable: false }));
    await fleet.called('second');

    await worker.end('SIGKILL');

    expect((await failing).failure).toMatchObject({ kind: 'crashed', code: 'SUPERVISOR_LOST' });
    expect((await fleet.client.runs()).items).toEqual([]);
  });
});

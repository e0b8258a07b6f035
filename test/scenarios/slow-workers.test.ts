import { expect, it } from 'vitest';
import { actorAt, eventually, lost, upTo } from '../conformance/helpers.ts';
import { useFleets } from '../support/fleet.ts';
import { module } from './fixture.ts';

const newFleet = useFleets(module);
const lease = ['--lease-ms', '1000'];
const heavy = ['--pool', 'heavy'];

it('a supervisor whose handler blocks it for three leases keeps its run: one call, one result', async () => {
  const fleet = await newFleet();
  await Promise.all([fleet.worker(...lease, ...heavy), fleet.worker(...lease, ...heavy)]);

  const { id, value } = await fleet.client.run('blocking', 3300);

  expect(fleet.calls('block').map(({ pid }) => pid)).toEqual([value]);
  expect((await actorAt(fleet.client, id, 'blocking/block'))?.restarts).toBeUndefined();
});

it("a worker that another's task blocks for three leases keeps the task: one call, one result", async () => {
  const fleet = await newFleet();
  await fleet.worker(...lease);
  const id = await fleet.client.submit('blocking', 3300);
  await eventually(async () => expect((await actorAt(fleet.client, id, 'blocking/block'))?.waitingFor).toBeDefined());
  await Promise.all([fleet.worker(...lease, ...heavy), fleet.worker(...lease, ...heavy)]);

  const { value } = await fleet.client.result(id);

  expect(fleet.calls('block').map(({ pid }) => pid)).toEqual([value]);
  expect((await actorAt(fleet.client, id, 'blocking/block'))?.restarts).toBeUndefined();
});

it('a frozen worker that wakes after another finished its run changes nothing, and goes on serving', async () => {
  const fleet = await newFleet();
  const frozen = await fleet.worker(...lease);
  const id = await fleet.client.submit('signed', null);
  await fleet.called('sign');
  frozen.child.kill('SIGSTOP');
  const heir = await fleet.worker(...lease);
  await fleet.called('sign', 2);
  fleet.open();
  await fleet.client.result(id);
  const finished = await fleet.client.inspect(id);
  await heir.end('SIGTERM');

  frozen.child.kill('SIGCONT');
  await fleet.called('signed', 2);

  expect((await fleet.client.run('signed', null)).value).toBe(frozen.pid);
  expect(await frozen.end('SIGTERM')).toBe(0);
  expect((await fleet.client.result(id)).value).toBe(heir.pid);
  expect(await fleet.client.inspect(id)).toEqual(finished);
  expect(fleet.calls('publish').map(({ value }) => value)).toEqual([heir.pid, frozen.pid]);
});

it('an isolated partition that loops for ever is killed at its timeout, and the others finish', async () => {
  const fleet = await newFleet();
  const worker = await fleet.worker();

  const result = await fleet.client.run('looping', upTo(6));

  expect(result.value).toEqual([1, 3, 4, 5, 6]);
  expect(lost(result)).toEqual(['looping/p/1 partition 1']);
  expect(result.losses[0]?.failure).toMatchObject({ kind: 'timeout', code: 'ATTEMPT_TIMEOUT' });
  expect(await worker.end('SIGTERM')).toBe(0);
});

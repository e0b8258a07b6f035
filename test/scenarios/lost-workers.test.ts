import { expect, it } from 'vitest';
import { actorAt, actorsOf, ascending, eventually, statesOf, upTo } from '../conformance/helpers.ts';
import { useFleets } from '../support/fleet.ts';
import { module } from './fixture.ts';
import { flaky } from './fixtures/pipelines.ts';

const newFleet = useFleets(module);

it(
  'going from 8 workers to 1 by SIGTERM loses nothing, and charges no retry or restart',
  { timeout: 60_000 },
  async () => {
    const fleet = await newFleet();
    // Four let their handlers finish, and four give them up at once.
    const drains = upTo(7).map((n) => (n % 2 ? '25000' : '1'));
    const start = (drainMs: string) => fleet.worker('--concurrency', '2', '--lease-ms', '20000', '--drain-ms', drainMs);
    const supervisor = await start('1');
    const id = await fleet.client.submit('wide', upTo(40));
    const others = await Promise.all(drains.map(start));
    expect(new Set((await fleet.called('part', 16)).map(({ pid }) => pid)).size).toBe(8);
    const leaving = [supervisor, ...others.slice(0, -1)];

    const ended = leaving.map((worker) => worker.end('SIGTERM'));
    await Promise.all(leaving.map((worker) => worker.printed(/Draining/)));
    await Promise.all(ended.filter((_, at) => at % 2 === 0));
    fleet.open();

    expect(await Promise.all(ended)).toEqual([0, 0, 0, 0, 0, 0, 0]);
    expect(await fleet.client.result(id)).toMatchObject({ status: 'succeeded', value: upTo(40) });
    const actors = actorsOf(await fleet.client.inspect(id));
    expect(actors.filter(({ attempt = 1, restarts = 0 }) => attempt > 1 || restarts > 0)).toEqual([]);
    expect(fleet.calls('total')).toHaveLength(1);
  },
);

it('workers that are pre-empted again and again do not use up a retry', { timeout: 60_000 }, async () => {
  const fleet = await newFleet();
  const id = await fleet.client.submit(flaky, null);
  const signals = ['SIGKILL', 'SIGTERM', 'SIGKILL', 'SIGTERM', 'SIGKILL', 'SIGKILL'] as const;
  for (const [at, signal] of signals.entries()) {
    const worker = await fleet.worker('--drain-ms', '1');
    await fleet.called('work', at + 1);
    await worker.end(signal);
  }

  fleet.open();
  await fleet.worker();

  expect((await fleet.client.result(id)).value).toBe(2);
  expect(fleet.calls('work').map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1, 1, 1, 1, 2]);
});

it.for(['as the last partition reports', 'inside the merge'])(
  'the merge commits once when its supervisor dies %s',
  async (moment) => {
    const fleet = await newFleet();
    const { client } = fleet;
    const supervisor = await fleet.worker();
    const id = await client.submit('merging', upTo(3));
    await eventually(async () => expect((await actorAt(client, id, 'merging/p/0'))?.waitingFor).toBeDefined());
    await fleet.worker('--pool', 'heavy');
    await fleet.called('part', 3);
    await eventually(async () =>
      expect(await statesOf(client, id)).toMatchObject({ 'merging/p/0': 'succeeded', 'merging/p/1': 'succeeded' }),
    );

    if (moment !== 'inside the merge') supervisor.child.kill('SIGSTOP');
    fleet.open();
    await (moment === 'inside the merge' ? fleet.called('merge') : fleet.called('done', 3));
    await supervisor.end('SIGKILL');
    fleet.open('merge');
    await fleet.worker();

    expect(await client.result(id)).toMatchObject({ status: 'succeeded', value: [1, 2, 3] });
    expect(fleet.calls('total').map(({ value }) => value)).toEqual([[1, 2, 3]]);
    const parts = ascending(fleet.calls('part').flatMap(({ value }) => value as number[]));
    expect(parts).toEqual(moment === 'inside the merge' ? [1, 2, 3] : [1, 2, 3, 3]);
  },
);

it('a run goes on after a deploy on code that fits it, and until then says what it waits for', async () => {
  const fleet = await newFleet();
  const old = await fleet.worker('--worker-version', 'old');
  const id = await fleet.client.submit('released', 4);
  await fleet.called('second');
  await old.end('SIGKILL');
  fleet.open();

  await fleet.worker('--worker-version', 'renamed');
  await eventually(async () => expect((await fleet.client.inspect(id)).waitingFor).toContain('released/first'));
  expect((await fleet.client.run('released', 5)).value).toBe(5);
  await fleet.worker('--worker-version', 'extended');

  expect((await fleet.client.result(id)).value).toBe(40);
  expect(fleet.calls('first').map(({ value }) => value)).toEqual([4, 5]);
});

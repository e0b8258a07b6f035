import { setTimeout as sleep } from 'node:timers/promises';
import { pipeline, type Context, type Ref, type Runtime } from 'spillway';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { actorAt, eventually, gate } from '../conformance/helpers.ts';
import { newNamespace } from '../contract/contract-kit.ts';
import { relayTo } from '../contract/nats-relay.ts';
import { runError } from '../support/harness.ts';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { runtimeOn } from './runtimes.ts';

let server: NatsServer;
beforeAll(async () => void (server = await startNats()));
afterAll(() => server.stop());

/** Runtimes that share a pipeline whose one step waits for `finish`. Each reaches the server through a relay of its own. */
function crew({ pool, ...options }: { pool?: string; leaseMs?: number; concurrency?: number } = {}) {
  const namespace = newNamespace();
  const finish = gate();
  const calls: { by: string; signal: AbortSignal }[] = [];
  const join = async (name: string, pools?: string[]) => {
    const work = async (_: null, { signal }: Context): Promise<string> => {
      calls.push({ by: name, signal });
      await finish.opened;
      return name;
    };
    const slow = pipeline('slow', (flow, input: Ref<null>) => flow.step('work', input, work, pool ? { pool } : {}));
    const relay = await relayTo(server);
    const nats = {
      servers: relay.url,
      pingInterval: 600_000,
      timeout: 1000,
      reconnectTimeWait: 20,
      reconnectJitter: 10,
    };
    const runtime = await runtimeOn(nats, { ...options, namespace, pools, pipelines: pools && [slow] });
    return { runtime, relay };
  };
  const called = (count: number) => eventually(() => expect(calls.length).toBeGreaterThanOrEqual(count));
  return { join, finish: finish.open, calls, called, callers: () => calls.map(({ by }) => by) };
}

/** A task whose offer is cut off before it is answered is offered again, so a test that counts calls waits for `running`. */
function hasTask(supervisor: Runtime, state: 'waiting' | 'running'): Promise<void> {
  return eventually(async () =>
    expect((await supervisor.overview()).pools.find(({ pool }) => pool === 'gpu')?.[state]).toBe(1),
  );
}

/** Resolves once `runtime` supervises a run whose step waits for a worker of its pool. */
async function submitUnplaced(runtime: Runtime): Promise<string> {
  const id = await runtime.submit('slow', null);
  await eventually(async () => expect((await actorAt(runtime, id, 'slow/work'))?.waitingFor).toBeDefined());
  return id;
}

it('a task is called once, however often the only worker of its pool is disconnected', async () => {
  const { join, finish, callers } = crew({ pool: 'gpu' });
  const { runtime } = await join('supervisor', ['default']);
  const id = await submitUnplaced(runtime);
  const { relay } = await join('gpu', ['gpu']);
  await hasTask(runtime, 'running');

  for (let blips = 0; blips < 2; blips++) await relay.blip(800).then(() => sleep(300));
  relay.cut('both');
  finish();
  await relay.blip(800);

  expect((await runtime.result(id)).value).toBe('gpu');
  expect(callers()).toEqual(['gpu']);
  expect((await actorAt(runtime, id, 'slow/work'))?.restarts).toBeUndefined();
});

it('a task that moves from one disconnected worker to another six times does not fail as crashed', async () => {
  const { join, finish, calls, called } = crew({ pool: 'gpu' });
  const { runtime } = await join('supervisor', ['default']);
  const id = await submitUnplaced(runtime);
  const workers = { a: await join('a', ['gpu']), b: await join('b', ['gpu']) };

  for (let blips = 1; blips <= 6; blips++) {
    await called(blips);
    const { relay } = workers[calls.at(-1)?.by as 'a' | 'b'];
    relay.cut('both');
    await called(blips + 1);
    relay.mend();
    await eventually(() => expect(calls[blips - 1]?.signal.aborted).toBe(true));
  }
  finish();

  expect((await runtime.result(id)).status).toBe('succeeded');
});

it('a run does not fail as crashed when six supervisors in turn are disconnected, and come back', async () => {
  const { join, finish, called } = crew();
  let holder = await join('w0', ['default']);
  const { runtime: client } = await join('client');
  const id = await client.submit('slow', null);

  for (let blips = 1; blips <= 6; blips++) {
    await called(blips);
    await eventually(async () => expect((await actorAt(client, id, 'slow/work'))?.state).toBe('running'));
    holder.relay.cut('both');
    await eventually(async () => expect((await client.workers()).items).toEqual([]));
    const heir = await join(`w${blips}`, ['default']);
    await called(blips + 1);
    holder.relay.mend();
    // It is seen to be back, and then leaves, as in a rolling restart.
    await eventually(async () => expect((await client.workers()).items).toHaveLength(2));
    await sleep(300);
    await holder.runtime.close();
    holder = heir;
  }
  finish();

  expect((await client.result(id)).value).toBe('w6');
});

it.for(['caller', 'supervisor', 'executor'] as const)(
  'a run that is not durable outlasts a short disconnection of its %s, with one call',
  async (victim) => {
    const { join, finish, callers } = crew({ pool: 'gpu' });
    const [caller, supervisor] = [await join('caller'), await join('supervisor', ['default'])];
    const result = caller.runtime.run('slow', null, { durable: false });
    await hasTask(supervisor.runtime, 'waiting');
    const executor = await join('executor', ['gpu']);
    await hasTask(supervisor.runtime, 'running');

    await { caller, supervisor, executor }[victim].relay.blip(1000);
    finish();

    expect((await result).value).toBe('executor');
    expect(callers()).toEqual(['executor']);
  },
);

it('a worker that loses only its main connection loses its runs, durable or not', async () => {
  const { join, finish, called, callers } = crew({ leaseMs: 1000 });
  const [{ relay }, { runtime: client }] = [await join('cut', ['default']), await join('client')];
  const id = await client.submit('slow', null);
  const online = runError(client.run('slow', null, { durable: false }));
  await called(2);
  await join('heir', ['default']);

  relay.cut('main', 'nothing gets in');
  await called(3);
  const { failure } = await online;
  finish();

  expect((await client.result(id)).value).toBe('heir');
  expect(failure).toMatchObject({ code: 'SUPERVISOR_LOST' });
  expect((await client.workers()).items).toHaveLength(1);
  expect(callers()).toEqual(['cut', 'cut', 'heir']);
  relay.mend();
});

it('a worker that loses only its main connection loses the task that it does for another', async () => {
  // Being full, it is not offered the task again.
  const { join, finish, called } = crew({ pool: 'gpu', leaseMs: 1000, concurrency: 1 });
  const { runtime } = await join('supervisor', ['default']);
  const id = await submitUnplaced(runtime);
  const { relay } = await join('cut', ['gpu']);
  await hasTask(runtime, 'running');
  await join('heir', ['gpu']);

  relay.cut('main', 'nothing gets out');
  await called(2);
  finish();

  expect((await runtime.result(id)).value).toBe('heir');
  relay.mend();
});

it("a worker that loses only its renewer's connection keeps its run, with one call", async () => {
  const { join, finish, called, callers } = crew({ leaseMs: 1000 });
  const { runtime, relay } = await join('holder', ['default']);
  const id = await runtime.submit('slow', null);
  await called(1);
  await join('rival', ['default']);

  await relay.blip(2000, 'renewer');
  finish();

  expect((await runtime.result(id)).value).toBe('holder');
  expect(callers()).toEqual(['holder']);
});

it('a worker whose run was taken over during a disconnection aborts its call as soon as it is back', async () => {
  const { join, finish, calls, called } = crew();
  const { runtime, relay } = await join('holder', ['default']);
  const id = await runtime.submit('slow', null);
  await called(1);
  await eventually(async () => expect((await actorAt(runtime, id, 'slow/work'))?.state).toBe('running'));
  relay.cut('both');
  await join('heir', ['default']);
  await called(2);

  relay.mend();

  await eventually(() => expect(calls.map(({ signal }) => signal.aborted)).toEqual([true, false]));
  finish();
  expect((await runtime.result(id)).value).toBe('heir');
});

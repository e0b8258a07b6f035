import { pipeline, type Pipeline, type Ref, type Runtime } from 'spillway';
import { expect, it } from 'vitest';
import { actorAt, eventually, fail, gate, hanging, same } from '../conformance/helpers.ts';
import { quiet } from '../contract/contract-kit.ts';
import { onceAvailable, serverForTest } from '../contract/nats-kit.ts';
import { backUp, managerOf } from '../contract/nats-operator.ts';
import { relayTo } from '../contract/nats-relay.ts';
import type { NatsServer } from '../support/nats-server.ts';
import { runtimeOn } from './runtimes.ts';

function limited(step: string, perSecond: number): Pipeline<number, number> {
  return pipeline('p', (flow, n: Ref<number>) => flow.step(step, n, same, { rateLimit: { key: 'api', perSecond } }));
}

async function publishedIn(runtime: Runtime): Promise<unknown> {
  const steps = (await runtime.pipelines()).flatMap(({ nodes }) => nodes.map(({ key }) => key));
  return { steps, limits: (await runtime.overview()).limits.map(({ perSecond }) => perSecond) };
}

const losses = {
  'comes back empty': (server: NatsServer) => server.restart({ wipe: true }),
  async 'has its streams deleted'(server: NatsServer) {
    const { streams } = await managerOf(server);
    for (const name of await streams.names().next()) await streams.delete(name);
  },
};

it.for(Object.entries(losses))('a worker publishes everything again when the server %s', async ([, lose]) => {
  const server = await serverForTest();
  const worker = await runtimeOn(server.url, { pipelines: [limited('step', 50)], leaseMs: 1000 });
  await worker.run('p', 1);
  await worker.overview();

  await lose(server);

  const client = await runtimeOn(server.url);
  await eventually(async () => expect(await publishedIn(client)).toEqual({ steps: ['p/step'], limits: [50] }));
  await eventually(async () =>
    expect((await client.overview()).activity.map(({ succeeded }) => succeeded)).toContain(1),
  );
  await eventually(async () => expect((await client.workers()).items).toHaveLength(1));
  expect((await client.run('p', 2)).value).toBe(2);
});

it('a worker replaces the older limit that a backup brings back', async () => {
  const server = await serverForTest();
  await (await runtimeOn(server.url, { pipelines: [limited('step', 10)] })).close();
  const restore = await backUp(server);
  const worker = await runtimeOn(server.url, { pipelines: [limited('step', 50)] });

  await restore();

  await eventually(async () => expect(await publishedIn(worker)).toEqual({ steps: ['p/step'], limits: [50] }));
});

it("an old worker that reconnects leaves a newer one's pipelines as they are", async () => {
  const server = await serverForTest();
  const old = await runtimeOn(server.url, { pipelines: [limited('old', 10)] });
  await (await runtimeOn(server.url, { pipelines: [limited('new', 50)] })).close();

  await server.restart();
  await old.run('p', 1);

  expect((await old.pipelines()).flatMap(({ nodes }) => nodes.map(({ key }) => key))).toEqual(['p/new']);
});

it('a caller who waits for a run that the server has lost is told so', async () => {
  const server = await serverForTest();
  const { handler, started } = hanging();
  const pipelines = [pipeline('p', (flow, n: Ref<number>) => flow.step('step', n, handler))];
  await runtimeOn(server.url, { pipelines });
  const outcome = (await runtimeOn(server.url)).run('p', 1).catch(same);
  await started;

  await server.restart({ wipe: true });

  expect(await outcome).toMatchObject({ code: 'notFound', message: expect.stringContaining('come back empty') });
});

it('the count of dead letters follows a store that starts again from empty', async () => {
  const server = await serverForTest();
  const failing = (name: string) =>
    pipeline(name, (flow, n: Ref<number>) => flow.step('step', n, () => fail(new Error(name))));
  const runtime = await runtimeOn(server.url, { pipelines: [failing('before'), failing('after')] });
  const lettered = async () => (await runtime.deadLetters.groups()).map((cause) => cause.pipeline);
  await runtime.run('before', 1).catch(same);
  await eventually(async () => expect(await lettered()).toEqual(['before']));

  await server.restart({ wipe: true });
  await onceAvailable(() => runtime.ready());
  await runtime.run('after', 1).catch(same);

  await eventually(async () => expect(await lettered()).toEqual(['after']));
});

it.for(Object.entries(losses))('a worker stops its runs, and says why, when the server %s', async ([, lose]) => {
  const server = await serverForTest();
  const { handler, started, aborted } = hanging();
  const errors: string[] = [];
  const logger = { ...quiet, error: (_: object, message: string) => void errors.push(message) };
  const pipelines = [pipeline('p', (flow, n: Ref<number>) => flow.step('step', n, handler))];
  const worker = await runtimeOn(server.url, { pipelines, logger, leaseMs: 1000 });
  const outcome = worker.run('p', 1).catch(same);
  await started;

  await lose(server);

  await aborted;
  expect(errors).toEqual([expect.stringContaining('has gone, or gone back to an older state')]);
  expect(await outcome).toMatchObject({ code: 'notFound' });
});

it("a worker's result for a lost run does not get into the journal of the next run with its key", async () => {
  const server = await serverForTest();
  const finish = { lost: gate(), next: gate() };
  const work = async (input: 'lost' | 'next'): Promise<string> => finish[input].opened.then(() => input);
  const pipelines = [pipeline('p', (flow, input: Ref<'lost' | 'next'>) => flow.step('step', input, work))];
  // The same steps on two empty stores give the two journals the same sequences.
  const start = async (url: string, input: string) => {
    const runtime = await runtimeOn(url, { pipelines });
    const id = await runtime.submit('p', input, { key: 'k' });
    await eventually(async () => expect((await actorAt(runtime, id, 'p/step'))?.state).toBe('running'));
    return { runtime, id };
  };
  const relay = await relayTo(server);
  const old = await start(relay.url, 'lost');
  relay.cut('both');
  finish.lost.open();
  await server.restart({ wipe: true });
  const { runtime, id } = await start(server.url, 'next');

  relay.mend();
  await old.runtime.idle();
  finish.next.open();

  expect((await runtime.result(id)).value).toBe('next');
  expect((await old.runtime.result(id)).value).toBe('next');
});

it('a run whose journal goes back to a backup goes on from there, and its caller gets the result', async () => {
  const server = await serverForTest();
  const [first, second] = [gate(), gate()];
  const calls: string[] = [];
  const step =
    (name: string, { opened }: typeof first) =>
    (n: number) => (calls.push(name), opened.then(() => n + 1));
  const twoSteps = pipeline('p', (flow, n: Ref<number>) =>
    flow.step('second', flow.step('first', n, step('first', first)), step('second', second)),
  );
  await runtimeOn(server.url, { pipelines: [twoSteps], leaseMs: 2000 });
  const client = await runtimeOn(server.url);
  const id = await client.submit('p', 0);
  const result = client.result(id);
  await eventually(() => expect(calls).toEqual(['first']));
  const restore = await backUp(server);
  first.open();
  await eventually(async () => expect((await actorAt(client, id, 'p/second'))?.state).toBe('running'));

  await restore();
  second.open();

  expect((await result).value).toBe(2);
  expect(calls).toEqual(['first', 'second', 'first', 'second']);
});

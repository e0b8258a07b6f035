import { randomBytes } from 'node:crypto';
import { connect } from 'nats';
import { pipeline, type Ref, type Runtime } from 'spillway';
import { describe, expect, it, onTestFinished } from 'vitest';
import { same } from '../conformance/helpers.ts';
import { engineForTest, serverForTest } from '../contract/nats-kit.ts';
import { engines, Site } from '../support/harness.ts';
import { openStore, sweepLater } from './kit.ts';

const echo = pipeline('echo', (flow, bytes: Ref<Buffer>) => flow.step('same', bytes, same));
const listed = async (runtime: Runtime) => (await runtime.runs()).items.map(({ id }) => id).sort();

it("another application's stream in the account makes no run go early", async () => {
  const config = 'accounts { A { jetstream { max_file: 20MB }, users: [{ user: a, password: b }] } }';
  const server = await serverForTest({ config });
  const other = await connect({ servers: server.url, user: 'a', pass: 'b' });
  const site = new Site();
  onTestFinished(async () => void (await Promise.all([other.close(), site.close()])));
  await (await other.jetstreamManager()).streams.add({ name: 'other', subjects: ['other'] });
  for (let count = 0; count < 27; count++) await other.jetstream().publish('other', new Uint8Array(500_000));
  const nats = server.url.replace('//', '//a:b@');
  const runtime = await site.worker([echo], { dir: undefined, nats });
  const runs = [await runtime.run(echo, randomBytes(1), { key: 'order' }), await runtime.run(echo, randomBytes(1))];
  await runtime.idle();

  await sweepLater(await engineForTest(nats));

  expect(await listed(runtime)).toEqual(runs.map(({ id }) => id).sort());
});

describe.each(engines)('On the %s engine', (kind) => {
  it('a crowded maxBytes removes ended runs early, but none that has a key', async () => {
    const { engine, worker } = await openStore(kind);
    const runtime = await worker([echo]);
    const keyed = await runtime.run(echo, randomBytes(300_000), { key: 'order' });
    await runtime.run(echo, randomBytes(300_000));
    await runtime.idle();

    await sweepLater(await engine({ maxBytes: kind === 'nats' ? 3_200_000 : 1_300_000 }));

    expect(await listed(runtime)).toEqual([keyed.id]);
  });

  it('runs with no key do not push one with a key past maxRuns', async () => {
    const { engine, worker } = await openStore(kind);
    const runtime = await worker([echo]);
    const keyed = await runtime.run(echo, randomBytes(1), { key: 'order' });
    await runtime.run(echo, randomBytes(1));
    await runtime.idle();
    const newest = await runtime.run(echo, randomBytes(1));
    await runtime.idle();

    await sweepLater(await engine(), { maxRuns: 1 });

    expect(await listed(runtime)).toEqual([keyed.id, newest.id].sort());
  });
});

import { withChecksum } from '@spillway/engine';
import { connect } from 'nats';
import { pipeline, type Ref } from 'spillway';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { eventually, same, upTo } from '../conformance/helpers.ts';
import { Site } from '../support/harness.ts';
import { startNats, type NatsServer } from '../support/nats-server.ts';

let server: NatsServer;
beforeAll(async () => void (server = await startNats()));
afterAll(() => server.stop());

const namespace = 'unreadable';
const p = pipeline('p', (flow, n: Ref<number>) => flow.step('a', n, same));

it('queue messages that cannot be decoded, or are too new, are set aside and reported, and the rest flows', async () => {
  const site = new Site(server.url);
  const nats = await connect({ servers: server.url });
  onTestFinished(async () => void (await Promise.all([site.close(), nats.close()])));
  const first = await site.worker([p], { namespace });
  const streams = (await nats.jetstreamManager()).streams;
  const queued = async () => (await streams.info(`spillway_${namespace}_queues`)).state.messages;
  // MessagePack: an array of two, with format version 60 and an empty object.
  for (const bytes of [Buffer.from('not a message'), Buffer.alloc(0), withChecksum(Buffer.from([0x92, 60, 0x80]))]) {
    await nats.jetstream().publish(`spillway.${namespace}.queues.p`, bytes);
  }

  const results = await Promise.all(upTo(5).map((n) => first.run(p, n)));

  expect(results.map(({ value }) => value)).toEqual([1, 2, 3, 4, 5]);
  await eventually(async () => expect(await queued()).toBe(0));
  const aside = await first.setAside();
  expect(aside.map(({ reason }) => /damaged|format version 60/.exec(reason)?.[0]).sort()).toEqual([
    'damaged',
    'damaged',
    'format version 60',
  ]);
  expect(site.logged('error')).toHaveLength(3);

  await first.close();
  const second = await site.worker([p], { namespace });
  expect((await second.run(p, 6)).value).toBe(6);
  await eventually(async () => expect(await queued()).toBe(0));
  expect(await second.setAside()).toEqual(aside);
});

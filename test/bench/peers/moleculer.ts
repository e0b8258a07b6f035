import { ServiceBroker, type Context } from 'moleculer';
import { startNats } from '../../support/nats-server.ts';
import { play, type System } from '../contest/system.ts';
import { bumpAll, cut, joined, rankSize, recall, recallOffsets, top, type Item } from '../handlers.ts';
import { versionOf } from './version.ts';

type Call = (action: string, params: object) => Promise<Item[]>;

async function recommend(call: Call, user: number): Promise<Item[]> {
  const recalled = await Promise.all(recallOffsets.map((offset) => call('steps.recall', { user, offset })));
  const ranked = await Promise.all(cut(joined(recalled), rankSize).map((rows) => call('steps.rank', { rows })));
  return top(joined(ranked));
}

const steps = {
  name: 'steps',
  actions: {
    recall: ({ params }: Context<{ user: number; offset: number }>) => recall(params.user, params.offset),
    rank: ({ params }: Context<{ rows: Item[] }>) => bumpAll(params.rows),
    recommend: (ctx: Context<{ user: number }>) => recommend((name, params) => ctx.call(name, params), ctx.params.user),
  },
};

const brokerOf = (nodeID: string, transporter: string) =>
  new ServiceBroker({ nodeID, transporter, logLevel: 'error', validator: false });

/**
 * Either the client calls each step, which any worker may then take, or one action on the worker calls them all.
 * Those calls stay in its process and share their rows: nothing is copied or encoded, and no other worker can help.
 */
const moleculer = (isLocal: boolean): System => ({
  async serve() {
    const { url, version, stop } = await startNats({ jetstream: false });
    const how = isLocal ? 'one call over NATS, whose steps are calls in process' : 'each recall and rank over NATS';
    return {
      address: url,
      about: `${versionOf('moleculer')}, nats-server ${version}, nothing stored, ${how}`,
      close: stop,
    };
  },
  async work(url) {
    const broker = brokerOf('worker', url);
    broker.createService(steps);
    await broker.start();
    return { close: () => broker.stop() };
  },
  async connect(url) {
    const broker = brokerOf('client', url);
    await broker.start();
    await broker.waitForServices('steps', 20_000, 50);
    const call: Call = (name, params) => broker.call(name, params);
    return {
      run: (_, user) => (isLocal ? call('steps.recommend', { user }) : recommend(call, user as number)),
      close: () => broker.stop(),
    };
  },
});

await play((variant) => moleculer(variant === 'local'));

import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { openEmbeddedEngine } from '@spillway/embedded';
import { isEngineError } from '@spillway/engine';

const [role = '', dir = '', argument = ''] = process.argv.slice(2);
const complain = (fields: unknown, message: string) => {
  console.error(message, fields);
  process.exit(1);
};
const logger = { debug: complain, info: complain, warn: complain, error: complain };
const engine = await openEmbeddedEngine({ dir, logger });

const say = (text: string | number) => process.stdout.write(`${String(text)}\n`);
const untilTold = () => once(process.stdin, 'data').then(() => process.stdin.destroy());
const sleepBlocking = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

async function takeLease() {
  await engine.presence.announce('child', Buffer.from('child'));
  const awake = setInterval(() => undefined, 1000);
  await new Promise((receive) => void engine.queues.consume('work', { hasRoom: () => true, receive }));
  clearInterval(awake);
  say('holding');
}

const roles: Record<string, () => Promise<unknown>> = {
  async hold() {
    await takeLease();
    await untilTold();
  },

  async block() {
    await takeLease();
    sleepBlocking(20_000);
  },

  /** Records are large enough for checkpoints to come every few milliseconds. */
  async appendUntilKilled() {
    let sequence = (await engine.logs.last('log'))?.sequence ?? 0;
    for (let count = 0; count < 20_000; count++) {
      sequence = await engine.logs.append('log', Buffer.alloc(20_000, sequence % 251), sequence);
      say(sequence);
    }
  },

  /** Adds one to the number in the last record, as often as asked. */
  async count() {
    say('ready');
    await untilTold();
    for (let won = 0, tries = 0; won < Number(argument) && tries < 1_000_000; tries++) {
      const last = await engine.logs.last('counter');
      const next = Buffer.alloc(14_000);
      next.writeUInt32LE(last ? Buffer.from(last.bytes).readUInt32LE() + 1 : 1);
      try {
        await engine.logs.append('counter', next, last?.sequence ?? 0);
        won++;
      } catch (error) {
        if (!isEngineError(error, 'conflict')) throw error;
      }
    }
  },

  async reopen() {
    await engine.close();
    say('ready');
    await untilTold();
    for (let count = 0; count < 1000; count++) await (await openEmbeddedEngine({ dir, logger })).close();
  },

  async sendWithoutClosing() {
    engine.bus.broadcast('news', Buffer.from('hello'));
    void engine.queues.enqueue('work', Buffer.from('job'));
    void engine.blobs.put('owner', 'name', Buffer.from('blob'));
    await engine.queues.consume('other', { hasRoom: () => true, receive: () => undefined });
  },

  /** Stops for good once its blob's file is begun. */
  async stallInBlob() {
    void engine.blobs.put('owner', 'name', Buffer.alloc(20_000_000));
    const hasDraft = () =>
      readdirSync(dir, { recursive: true, encoding: 'utf8' }).some((name) => name.endsWith('.tmp'));
    for (let turn = 0; turn < 1_000_000 && !hasDraft(); turn++) await new Promise(setImmediate);
    say('writing');
    sleepBlocking(20_000);
  },

  /** Says by how many megabytes the process grew over the last 300 of 400 that it stored and read. */
  async storeBlobs() {
    const blob = Buffer.alloc(1_000_000, 1);
    let early = 0;
    for (let count = 0; count < 400; count++) {
      if (count === 100) early = process.resourceUsage().maxRSS;
      await engine.blobs.put('owner', String(count), blob);
      await engine.blobs.get('owner', String(count));
    }
    say((process.resourceUsage().maxRSS - early) / 1000);
  },
};

await roles[role]?.();

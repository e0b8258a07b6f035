/** A worker process for the tests to block, freeze and kill. It never settles a lease, and closes on SIGTERM. */
import { readSync } from 'node:fs';
import { natsOptionsFrom, openNatsEngine, type NatsFiles } from '@spillway/nats';

export interface HolderOptions {
  readonly files: NatsFiles;
  readonly namespace: string;
  readonly leaseMs: number;
  readonly stuckMs?: number;
}

const { files, ...options } = JSON.parse(process.argv[2] ?? '') as HolderOptions;
const logger = { debug() {}, info() {}, warn() {}, error: console.error };
const say = (line: string): void => void process.stdout.write(`${line}\n`);

/** Blocks the thread until the parent writes a byte. */
function block(): void {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline;) {
    try {
      return void readSync(0, Buffer.alloc(1));
    } catch {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

try {
  const engine = await openNatsEngine({ ...options, connection: natsOptionsFrom(files), logger });
  process.once('SIGTERM', () => void engine.close());
  await engine.presence.announce('holder', Buffer.from('holder'));
  await engine.queues.consume('q', {
    hasRoom: () => true,
    receive(lease) {
      const text = Buffer.from(lease.bytes).toString();
      say(`got ${text}`);
      if (text === 'block') block();
      // The next pull leaves first, so that the server goes on sending to a blocked process.
      if (text === 'pull, then block') setImmediate(() => (say('blocked'), block()));
    },
  });
  say('ready');
} catch (error) {
  say(String(error));
}

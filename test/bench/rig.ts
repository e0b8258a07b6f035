import { mkdtempSync, rmSync } from 'node:fs';
import { devNull, tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import { openRuntime, type Runtime, type RuntimeOptions } from 'spillway';
import { startNats } from '../support/nats-server.ts';
import { bundle } from './bundle.ts';
import type { Orders } from './child.ts';
import { pipelines } from './pipelines.ts';
import { Subprocess } from './subprocess.ts';

export { median, medianOf, timed, whole } from './timing.ts';

export type EngineName = 'embedded' | 'nats';

export class Child extends Subprocess {
  readonly ready = this.answer<Record<string, number>>();

  constructor(orders: Orders) {
    super(bundle('test/bench/child.ts'), orders);
  }

  /** Resolves with its peak resident memory in MB, unless it was killed. */
  async stop(): Promise<number | undefined> {
    if (this.process.killed || !this.process.connected) return void this.process.kill('SIGKILL');
    const { peakMb } = await this.ask<{ peakMb: number }>('stop');
    await this.exited;
    return peakMb;
  }
}

/** A fresh store, and the processes and runtimes opened on it. */
export class Rig {
  readonly dir = mkdtempSync(join(tmpdir(), 'spillway-bench-'));
  store: RuntimeOptions = { dir: this.dir };
  private readonly cleanUps: (() => unknown)[] = [() => rmSync(this.dir, { recursive: true, force: true })];

  static async use<T>(engine: EngineName, measure: (rig: Rig) => Promise<T>): Promise<T> {
    const rig = new Rig();
    try {
      if (engine === 'nats') {
        const server = await startNats();
        rig.store = { nats: server.url };
        rig.cleanUps.push(() => server.stop());
      }
      return await measure(rig);
    } finally {
      for (const cleanUp of rig.cleanUps.reverse()) await cleanUp();
    }
  }

  spawn(orders: Partial<Orders> = {}): Child {
    const child = new Child({ ...orders, options: { ...this.store, ...orders.options } });
    this.cleanUps.push(() => child.stop());
    return child;
  }

  async workers(count: number, options: RuntimeOptions = {}): Promise<Child[]> {
    const children = Array.from({ length: count }, () => this.spawn({ options }));
    await Promise.all(children.map((child) => child.ready));
    return children;
  }

  /** On NATS it only submits. Embedded, it also runs the pipelines. */
  async client(options: RuntimeOptions = {}): Promise<Runtime> {
    // The default logger's work, but not on the terminal that shows the figures.
    const logger = pino({ name: 'spillway' }, pino.destination({ dest: devNull, sync: true }));
    const asWorker = options.modules ? options : { pipelines, ...options };
    const runtime = await openRuntime({ ...this.store, logger, ...(this.store.nats ? {} : asWorker) });
    this.cleanUps.push(() => runtime.close());
    return runtime;
  }
}

import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { openRuntime, type Runtime, type RuntimeOptions } from 'spillway';
import { startNats } from '../support/nats-server.ts';
import type { Orders } from './child.ts';
import { pipelines } from './pipelines.ts';

export type EngineName = 'embedded' | 'nats';

// Bundled, so that a compiler is not counted in a worker's memory.
const childFile = '.cache/bench/child.mjs';
buildSync({
  ...{ entryPoints: ['test/bench/child.ts'], outfile: childFile, bundle: true, format: 'esm', platform: 'node' },
  ...{ packages: 'external', tsconfigRaw: {} },
});

export class Child {
  readonly process: ChildProcess;
  readonly ready: Promise<Record<string, number>>;

  constructor(orders: Orders) {
    this.process = fork(childFile, [JSON.stringify(orders)], {
      execArgv: process.env.BENCH_NODE_OPTIONS?.split(' ') ?? [],
    });
    this.ready = this.answer();
  }

  /** Resolves with its peak resident memory in MB, unless it was killed. */
  async stop(): Promise<number | undefined> {
    if (this.process.killed || !this.process.connected) return void this.process.kill('SIGKILL');
    const exited = once(this.process, 'exit');
    this.process.send('stop');
    const { peakMb } = await this.answer();
    await exited;
    return peakMb;
  }

  private answer(): Promise<Record<string, number>> {
    return new Promise((resolve, reject) => {
      this.process.once('message', resolve).once('exit', (code) => reject(new Error(`A worker exited with ${code}.`)));
    });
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
    const ignore = () => undefined;
    const logger = { debug: ignore, info: ignore, warn: ignore, error: console.error };
    const runtime = await openRuntime({ ...this.store, logger, ...(this.store.nats ? {} : { pipelines, ...options }) });
    this.cleanUps.push(() => runtime.close());
    return runtime;
  }
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

export async function medianOf(repeats: number, measure: () => Promise<number>): Promise<number> {
  const values: number[] = [];
  while (values.length < repeats) values.push(await measure());
  return median(values);
}

export const whole = (value: number) => Math.round(value).toLocaleString('en');

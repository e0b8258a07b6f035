import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { startProcess, type Started } from '../support/processes.ts';

const root = resolve(import.meta.dirname, '../..');

export interface CrewOptions {
  /** A file of pipelines that imports no other file. */
  readonly module: string;
  readonly nats: string;
  readonly flags: readonly string[];
  readonly nodeFlags?: readonly string[];
}

/** Worker processes that run from a copy of the package, so that a build in the meantime does not change them. */
export class Crew {
  /** Where the workers run. */
  readonly dir: string;
  /** Every worker that has been started, alive or not. */
  readonly all: Started[] = [];
  private isStopped = false;

  constructor(private readonly options: CrewOptions) {
    // Inside the checkout, so that the copy finds node_modules.
    mkdirSync(join(root, '.cache'), { recursive: true });
    this.dir = mkdtempSync(join(root, '.cache', 'crew-'));
    const filter = (path: string): boolean => !/\.(map|tmp|d\.ts)$/.test(path);
    for (const name of ['dist', 'package.json'])
      cpSync(join(root, name), join(this.dir, name), { recursive: true, filter });
    cpSync(options.module, join(this.dir, basename(options.module)));
  }

  async start(): Promise<Started> {
    if (this.isStopped) throw new Error('The workers have been stopped.');
    const { module, nats, flags, nodeFlags = [] } = this.options;
    const args = [...nodeFlags, 'dist/cli.js', 'worker', basename(module), '--nats', nats, ...flags];
    const worker = startProcess(process.execPath, args, { cwd: this.dir });
    this.all.push(worker);
    await worker.printed(/Worker ready/, 90_000);
    return worker;
  }

  /** The last words of each worker that ended without being killed. */
  get deaths(): string[] {
    return this.all
      .filter(({ child }) => child.exitCode !== null || (child.signalCode ?? 'SIGKILL') !== 'SIGKILL')
      .map(
        ({ child, output }) =>
          `Worker ${child.pid} ended by itself (${child.signalCode ?? child.exitCode}): ${output.stderr.slice(-1500)}`,
      );
  }

  /** How often the workers logged each error, with numbers left out. */
  get errors(): Record<string, number> {
    const counts: Record<string, number> = {};
    for (const { output } of this.all) {
      for (const [, message = ''] of output.stderr.matchAll(/^\{"level":50,.*"msg":"(.*)"\}$/gm)) {
        const kind = message.replace(/\S*\d\S*/g, '…');
        counts[kind] = (counts[kind] ?? 0) + 1;
      }
    }
    return counts;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    for (const { child } of this.all) child.kill('SIGKILL');
    await Promise.all(this.all.map(({ ended }) => ended));
    rmSync(this.dir, { recursive: true, force: true });
  }
}

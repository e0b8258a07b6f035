import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { openRuntime, type Runtime } from 'spillway';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { eventually, Shell, type Started } from '../cli/shell.ts';
import type { EngineName } from './harness.ts';
import { startNats, type NatsServer } from './nats-server.ts';
import type { Call } from './traces.ts';

export interface WorkerProcess extends Started {
  readonly pid: number;
  /** Sends the signal, and resolves with the exit status once the process has ended. */
  end(signal: 'SIGKILL' | 'SIGTERM'): Promise<number | null>;
}

/** Worker processes of one module on an empty store, and a client of that store. All of it goes when the test ends. */
export class Fleet {
  private constructor(
    private readonly module: string,
    readonly shell: Shell,
    readonly client: Runtime,
    readonly namespace: string,
  ) {}

  /** With no server, the store is embedded. */
  static async open(module: string, server?: NatsServer): Promise<Fleet> {
    const namespace = randomUUID().slice(0, 8);
    const shell = new Shell({ SPILLWAY_NAMESPACE: namespace, ...(server && { SPILLWAY_NATS: server.url }) });
    const store = server ? { nats: server.url } : { dir: join(shell.dir, '.spillway') };
    const silent = (): void => undefined;
    const logger = { debug: silent, info: silent, warn: silent, error: silent };
    const client = await openRuntime({ ...store, namespace, logger });
    onTestFinished(() => client.close());
    return new Fleet(module, shell, client, namespace);
  }

  /** Resolves once it is ready. Its lease is short, unless `args` sets another. */
  async worker(...args: string[]): Promise<WorkerProcess> {
    const started = await this.shell.worker(this.module, '--lease-ms', '2000', ...args);
    const end: WorkerProcess['end'] = async (signal) => {
      started.child.kill(signal);
      return (await started.ended).status;
    };
    return { ...started, pid: Number(started.child.pid), end };
  }

  /** Starts a worker, and another whenever the last has ended, until `work` settles. */
  async replacingWorkers<T>(work: Promise<T>, most = 12): Promise<T> {
    const settled = work.then(
      () => true,
      () => true,
    );
    for (let started = 0; started < most; started++) {
      const { ended } = this.shell.start('worker', this.module, '--lease-ms', '2000');
      if (await Promise.race([settled, ended.then(() => false)])) return work;
    }
    throw new Error(`${most} workers have died, and the work is not done.`);
  }

  /** What handlers have traced under `label`, in order. */
  calls(label: string): Call[] {
    const lines = this.shell.has('calls') ? this.shell.read('calls').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line) as Call).filter((call) => call.label === label);
  }

  /** Waits until there are at least `count` such calls, and gives them. */
  called(label: string, count = 1): Promise<Call[]> {
    return eventually(() => {
      const calls = this.calls(label);
      expect(calls.length, `calls of ${label}`).toBeGreaterThanOrEqual(count);
      return calls;
    });
  }

  /** Lets through the handlers that wait at this gate. */
  open(gate = 'gate'): void {
    this.shell.write(gate);
  }
}

/** Call it inside a `describe`, or at the top of a file. It gives a function that opens a fleet for one test. */
export function useFleets(module: string, engine: EngineName = 'nats'): () => Promise<Fleet> {
  let server: NatsServer | undefined;
  if (engine === 'nats') beforeAll(async () => void (server = await startNats()));
  afterAll(() => server?.stop());
  return () => Fleet.open(module, server);
}

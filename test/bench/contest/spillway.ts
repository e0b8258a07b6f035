import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openRuntime, type Runtime } from 'spillway';
import { startNats } from '../../support/nats-server.ts';
import { pipelines } from '../pipelines.ts';
import { play, type Client, type System } from './system.ts';

const clientOf = (runtime: Runtime): Client => ({
  run: async (job, input, durable) => (await runtime.run(job, input, { durable })).value,
  close: () => runtime.close(),
});

const embedded: System = {
  serve: async () => ({ address: join(tmpdir(), 'store'), about: 'default settings', close: async () => undefined }),
  connect: async (dir) => clientOf(await openRuntime({ dir, pipelines })),
};

/** A worker as a cluster has them: the command, with no options. */
async function command(nats: string) {
  const args = ['dist/cli.js', 'worker', process.env.BENCH_MODULE as string, '--nats', nats];
  const worker = spawn(process.execPath, [...process.execArgv, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(worker, 'exit');
  await Promise.race([once(worker.stdout, 'data'), exited.then(() => Promise.reject(new Error('The worker ended.')))]);
  return { close: () => (worker.kill(), exited) };
}

const workers: Record<string, System['work']> = {
  nats: command,
  'nats, library': (nats) => openRuntime({ nats, pipelines }),
  'nats, synced': (nats) => openRuntime({ nats, pipelines }),
  'nats, remote': (nats) => openRuntime({ nats, pipelines, placement: 'remote' }),
};

const onNats = (variant: string): System => ({
  async serve() {
    const syncs = variant === 'nats, synced';
    const { url, version, stop } = await startNats({ syncs });
    const settings = syncs ? 'each commit synced' : 'default settings: a commit is not synced';
    return { address: url, about: `nats-server ${version}, ${settings}`, close: stop };
  },
  work: workers[variant],
  connect: async (nats) => clientOf(await openRuntime({ nats })),
});

await play((variant = 'nats') => (variant === 'embedded' ? embedded : onNats(variant)));

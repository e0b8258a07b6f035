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

const onNats = (isRemote: boolean): System => ({
  async serve() {
    const { url, version, stop } = await startNats();
    return { address: url, about: `nats-server ${version}, default settings: a commit is not synced`, close: stop };
  },
  work: (nats) => openRuntime({ nats, pipelines, ...(isRemote && { placement: 'remote' }) }),
  connect: async (nats) => clientOf(await openRuntime({ nats })),
});

await play((variant) => (variant === 'embedded' ? embedded : onNats(variant === 'nats, remote')));

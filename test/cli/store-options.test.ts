import { execFileSync } from 'node:child_process';
import { connect } from 'nats';
import { expect, it, onTestFinished } from 'vitest';
import { eventually, expectRefusal, fixture, natsShells, Shell } from './shell.ts';

const module = fixture('pipelines.ts');
const newShell = natsShells();

async function natsOf(shell: Shell) {
  const connection = await connect({ servers: shell.env.SPILLWAY_NATS });
  onTestFinished(() => connection.close());
  return connection;
}

it('a worker sets the capacity and the retention that it is given', async () => {
  const shell = newShell();
  await shell.worker(module, '--max-bytes', '10000000', '--retention-max-age-ms', '1000');
  const { streams } = await (await natsOf(shell)).jetstreamManager();
  expect((await streams.info(`spillway_${shell.env.SPILLWAY_NAMESPACE}_logs`)).config.max_bytes).toBe(4_000_000);
  // Without --no-wait it would be a worker too, and could take a turn to sweep by the default retention.
  expect((await shell.run('run', module, 'doubled', '--input', shell.write('in.json', [1]), '--no-wait')).status).toBe(
    0,
  );
  await eventually(async () => expect(await shell.json('runs')).toEqual({ items: [] }));
});

it('a worker refuses replicas that a lone server cannot keep', async () => {
  expectRefusal(await newShell().run('worker', module, '--replicas', '3'), /not in a cluster/);
});

it('dlq list says that messages were set aside, and lists them', async () => {
  const shell = newShell();
  const worker = await shell.worker(module);
  await (await natsOf(shell)).jetstream().publish(`spillway.${shell.env.SPILLWAY_NAMESPACE}.queues.doubled`, 'junk');
  await worker.printed(/was set aside/);
  expect((await shell.run('dlq', 'list')).stderr).toMatch(/no worker could read: 1\. .* --set-aside/);
  expect((await shell.run('dlq', 'list', '--set-aside')).stdout).toMatch(/\n1 +doubled .*damaged/);
});

it('--no-sync is taken on the embedded engine, and refused on NATS', async () => {
  const shell = new Shell();
  expect(await shell.json('run', module, 'doubled', '--input', shell.write('in.json', [1]), '--no-sync')).toMatchObject(
    { value: [2] },
  );
  expectRefusal(await newShell().run('runs', '--no-sync'), /--no-sync is for the embedded engine/);
});

it('git leaves out the embedded store', async () => {
  const shell = new Shell();
  await shell.run('run', module, 'doubled', '--input', shell.write('in.json', [1]));
  const git = (...args: string[]) => execFileSync('git', args, { cwd: shell.dir, encoding: 'utf8' });
  git('init', '--quiet');
  expect(git('status', '--porcelain')).toBe('?? in.json\n');
});

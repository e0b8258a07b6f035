import { join } from 'node:path';
import { openRuntime } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { startService } from '../../examples/recommend/service.ts';
import { eventually, natsShells, root } from '../cli/shell.ts';

const newShell = natsShells();

it('recommend gives the same result when the worker that supervises it is killed', async () => {
  const shell = newShell();
  const service = await startService();
  onTestFinished(() => service.close());
  const module = join(root, 'examples/recommend/pipeline.ts');
  const workers = await Promise.all([1, 2, 3].map(() => shell.worker(module, '--lease-ms', '5000')));
  const client = await openRuntime({ nats: shell.env.SPILLWAY_NATS, namespace: shell.env.SPILLWAY_NAMESPACE });
  onTestFinished(() => client.close());
  const request = ['recommend', { liked: 'Alien' }, { params: { service: service.url, budget_ms: 600_000 } }] as const;
  const undisturbed = await client.run(...request);

  service.setFaults({ stalled: true });
  const received = service.filmsReceived;
  const id = await client.submit(...request);
  const supervisor = await eventually(async () => {
    expect(service.filmsReceived).toBeGreaterThan(received);
    const { worker } = await client.inspect(id);
    const pid = (await client.workers()).items.find((each) => each.id === worker)?.pid;
    return workers.find(({ child }) => child.pid === pid) ?? expect.fail('No worker supervises the run yet.');
  });
  supervisor.child.kill('SIGKILL');
  await supervisor.ended;
  service.setFaults({});

  expect(await client.result(id)).toMatchObject({ status: 'succeeded', value: undisturbed.value, losses: [] });
  expect(undisturbed.value).toHaveLength(5);
});

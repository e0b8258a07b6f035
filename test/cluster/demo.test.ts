import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { isAlive, root, Shell } from '../cli/shell.ts';

function startDemo() {
  const temporary = new Shell();
  const shell = new Shell({ TMPDIR: temporary.dir });
  const demo = shell.spawn(process.execPath, [join(root, 'node_modules/.bin/jiti'), join(root, 'scripts/cluster.ts')]);
  const leftovers = async () => [
    ...(await demo.printed(/; workers (.*)/)).split(', ').map(Number).filter(isAlive),
    ...readdirSync(temporary.dir).filter((name) => name.startsWith('spillway-')),
  ];
  return { ...demo, leftovers };
}

it('npm run cluster ends every run although a worker is killed, and leaves nothing', async () => {
  const demo = startDemo();
  const { status, stdout, stderr } = await demo.ended;
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout.match(/ succeeded: /g)).toHaveLength(6);
  expect(stdout).toMatch(/goes on at worker \d+/);
  expect(await demo.leftovers()).toEqual([]);
});

it('npm run cluster leaves nothing after Ctrl-C', async () => {
  const demo = startDemo();
  await demo.printed(/^2\. /m, 80_000);
  demo.child.kill('SIGINT');
  expect((await demo.ended).status).toBe(130);
  expect(await demo.leftovers()).toEqual([]);
});

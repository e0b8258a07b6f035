import { expect, it } from 'vitest';
import { journalLog } from '../../libs/journal/src/log/records.ts';
import { expectRefusal, fixture, runIdIn, Shell } from '../cli/shell.ts';
import { engineForTest, serverForTest } from '../contract/nats-kit.ts';
import { batchOf } from './kit.ts';

it('the command that the error names frees a damaged key, and refuses a run that is whole', async () => {
  const { url } = await serverForTest();
  const shell = new Shell({ SPILLWAY_NATS: url });
  const run = (zip: string) => shell.run('run', fixture('pipelines.ts'), 'echo', '--param', `zip=${zip}`, '--key', 'k');
  const id = runIdIn(await run('00501'));
  expectRefusal(await shell.run('remove-damaged', id), /is not damaged, so nothing was removed/);
  await (await engineForTest(url)).logs.append(journalLog(batchOf(id)), Buffer.from('damaged'));
  expect((await run('00601')).stderr).toContain(`'spillway remove-damaged ${id}'`);

  expect(await shell.run('remove-damaged', id)).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('is removed'),
  });

  expect((await run('00601')).stdout).toBe('"00601"\n');
});

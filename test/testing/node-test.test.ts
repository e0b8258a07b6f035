import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Shell } from '../cli/shell.ts';

it('works under node --test, writes nothing, and lets the process exit without being closed', async () => {
  const shell = new Shell();
  const file = join(import.meta.dirname, 'fixtures/unclosed.mjs');
  const { status, stdout } = await shell.spawn(process.execPath, ['--test', '--test-reporter=tap', file]).ended;
  expect(stdout).toMatch(/^# pass 2$/m);
  expect({ status, files: readdirSync(shell.dir) }).toEqual({ status: 0, files: [] });
});

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { typeErrorsIn } from '../docs/type-errors.ts';
import { expectRefusal, projectShell, Shell } from './shell.ts';

const converted = [
  { id: 1, amount: 120, currency: 'EUR', euros: 120 },
  { id: 2, amount: 80, currency: 'USD', euros: 72 },
  { id: 3, amount: 40, currency: 'GBP', euros: 48 },
];

const commandsIn = (text: string) => text.match(/(?<=^ {2}).+/gm) ?? [];

it('writes a pipeline that type-checks, and runs with no input or with a file', async () => {
  const shell = projectShell();
  expect(await shell.json('init')).toEqual({ files: ['pipeline.ts', 'pipeline.test.mjs'] });
  expect(typeErrorsIn([join(shell.dir, 'pipeline.ts')]).flat()).toEqual([]);
  expect(await shell.json('run', 'pipeline.ts')).toMatchObject({ status: 'succeeded', value: converted });
  const input = shell.write('orders.csv', 'id,amount,currency\n7,10,USD\n');
  expect(await shell.json('run', 'pipeline.ts', '--input', input)).toMatchObject({ value: [{ id: 7, euros: 9 }] });
});

it('prints commands that work as they are pasted, also for another folder', async () => {
  const shell = projectShell();
  const { stderr } = await shell.run('init', 'my starter');
  const [run = '', test = '', fail = '', list = '', replay = '', serve] = commandsIn(stderr);
  expect(stderr).not.toContain('install');
  expect(JSON.parse((await shell.paste(run)).stdout)).toEqual(converted);
  expect(await shell.paste(test)).toMatchObject({ status: 0, stdout: expect.stringMatching(/ pass 2$/m) });
  expect(await shell.paste(fail)).toMatchObject({ status: 3 });
  expect((await shell.paste(list)).stdout).toContain('orders/convert');
  expect(await shell.paste(replay)).toMatchObject({ status: 0, stderr: expect.stringContaining('succeeded') });
  expect(serve).toBe("spillway serve 'my starter/pipeline.ts'");
});

it('puts npx before its commands if that is how it was started', async () => {
  const { stderr } = await projectShell({ npm_lifecycle_event: 'npx', npm_lifecycle_script: 'spillway' }).run('init');
  expect(commandsIn(stderr)[0]).toBe('npx spillway run pipeline.ts');
});

it('says to install the package where the starter could not import it', async () => {
  expect((await new Shell({ NODE_PATH: '' }).run('init')).stderr).toContain('first install it');
});

it.each(['pipeline.ts', 'pipeline.test.mjs'])('writes nothing if there is a %s', async (name) => {
  const shell = new Shell();
  shell.write(name, 'mine');
  expectRefusal(await shell.run('init'), new RegExp(`${name} is already there. Name another folder`));
  expect({ files: readdirSync(shell.dir), text: shell.read(name) }).toEqual({ files: [name], text: 'mine' });
});

it('refuses a folder that is a file', async () => {
  const shell = new Shell();
  expectRefusal(await shell.run('init', shell.write('notes')), /not written: .*notes/);
});

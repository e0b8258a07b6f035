import { expect, it } from 'vitest';
import { fixture, Shell } from './shell.ts';

it.each([
  ['exits though runs of other pipelines wait in its store', 'none', ''],
  ['stays for a delayed run of its own, and then exits', 'delayed', 'woken\n'],
  ['exits once its delayed and parked runs have been cancelled', 'cancelled', 'cancelled cancelled\n'],
])('a program that does not close its runtime %s', { timeout: 30_000 }, async (_, runs, stdout) => {
  const { ended } = new Shell().spawn(process.execPath, [fixture('unclosed-runtime.mjs'), runs]);
  expect(await ended).toMatchObject({ status: 0, stdout });
});

import { spawnSync } from 'node:child_process';
import { cli, type Shell, type Started } from './shell.ts';

/** Why a test that needs a terminal is skipped. The `script` of BSD and macOS takes other arguments. */
export const whyNoTerminal =
  process.platform !== 'linux' &&
  !/util-linux/.test(String(spawnSync('script', ['--version']).stdout)) &&
  'It needs the script command of util-linux for a terminal.';

export function onTerminal(shell: Shell, line: string): Started {
  return shell.spawn('script', [
    '-qefc',
    `stty cols 100 rows 40; exec "${process.execPath}" "${cli}" ${line}`,
    '/dev/null',
  ]);
}

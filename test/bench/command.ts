import assert from 'node:assert/strict';
import { startProcess, type Started } from '../support/processes.ts';
import type { Rig } from './rig.ts';

/** Starts `spillway` on the rig's store. */
export function startCommand({ store }: Rig, args: string[], env: Record<string, string> = {}): Started {
  const where = typeof store.nats === 'string' ? ['--nats', store.nats] : ['--dir', store.dir ?? ''];
  return startProcess(process.execPath, ['dist/cli.js', ...args, ...where], { env });
}

/** What a command prints with `--json`. Rejects unless it exits with 0. */
export async function command<T>(rig: Rig, ...args: string[]): Promise<T> {
  const { status, stdout, stderr } = await startCommand(rig, [...args, '--json']).ended;
  assert.equal(status, 0, stderr.slice(-4000));
  return JSON.parse(stdout) as T;
}

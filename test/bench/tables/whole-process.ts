import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import type { Started } from '../../support/processes.ts';
import { bundle } from '../bundle.ts';
import { startCommand } from '../command.ts';
import type { Peak } from '../core/peak-memory.ts';
import type { Rig } from '../rig.ts';
import { duration, whole } from '../timing.ts';

export const wantedMb = 400;

export const pipelinesModule = (): string => bundle('test/bench/tables/flight-pipelines.ts');

/** The peaks of a process and of its children, added up. It is 0 once the process has ended, and where there is no `/proc`. */
function peakMbOf(pid: number | string): number {
  try {
    const kb = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0;
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];
    return [...children].reduce((total, child) => total + peakMbOf(child), Number(kb) / 1024);
  } catch {
    return 0;
  }
}

/** From the start of a process to its end. Rejects unless it exits with `expectedStatus`. */
export async function wholeProcess(start: () => Started, expectedStatus = 0): Promise<Peak> {
  const began = performance.now();
  const { child, ended } = start();
  let mb = 0;
  const watch = setInterval(() => (mb = Math.max(mb, peakMbOf(child.pid as number))), 20);
  const { status, stderr } = await ended.finally(() => clearInterval(watch));
  assert.equal(status, expectedStatus, stderr.slice(-4000));
  return { ms: performance.now() - began, mb };
}

export interface Job {
  readonly pipeline: string;
  readonly input: string;
  readonly output: string;
}

export function spillwayRun(rig: Rig, job: Job, env: Record<string, string> = {}, status = 0): Promise<Peak> {
  const args = ['run', pipelinesModule(), job.pipeline, '--input', job.input, '--output', job.output];
  return wholeProcess(() => startCommand(rig, args, env), status);
}

export function shown({ ms, mb }: Peak): string {
  return `${duration(ms)}, ${mb > 0 ? `${whole(mb)} MB` : 'memory unknown'}`;
}

export function memoryVerdict(...peaks: Peak[]): string {
  const mb = Math.max(...peaks.map((peak) => peak.mb));
  return `wanted under ${wantedMb} MB: ${mb === 0 ? 'NOT MEASURED' : mb < wantedMb ? 'holds' : 'MISSED'}`;
}

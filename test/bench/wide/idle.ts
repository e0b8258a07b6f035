import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { startCommand } from '../command.ts';
import { Rig } from '../rig.ts';
import { whole } from '../timing.ts';
import { engines } from './setups.ts';
import { tinyEntry } from './start-up.ts';

/** V8 tidies its heap for some seconds after a process starts. */
const [settleMs, watchMs] = [12_000, 10_000];
const [mostMb, mostPercent] = [100, 1];
const tickMs = 10;

/** Of all its threads. */
function cpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[11]) + Number(fields[12])) * tickMs;
}

const residentMb = (pid: number) =>
  Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;

async function measure(rig: Rig): Promise<string> {
  if (!existsSync('/proc/self/stat')) return 'NOT MEASURED: it needs Linux.';
  const { child, ended, printed } = startCommand(rig, ['worker', tinyEntry, '--json']);
  try {
    await printed(/"ready"/);
    await sleep(settleMs);
    const pid = child.pid ?? NaN;
    const before = cpuMs(pid);
    await sleep(watchMs);
    const [mb, percent] = [residentMb(pid), ((cpuMs(pid) - before) / watchMs) * 100];
    const verdict = mb < mostMb && percent < mostPercent ? 'holds' : 'MISSED';
    return `${whole(mb)} MB, ${percent.toFixed(1)}% of a core; under ${mostMb} MB and ${mostPercent}%: ${verdict}`;
  } finally {
    child.kill('SIGKILL');
    await ended;
  }
}

export const idle = engines.map((engine) => ({
  name: `wide: idle worker (${engine})`,
  measure: () => Rig.use(engine, measure),
}));

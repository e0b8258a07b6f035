import { spawn, type ChildProcess } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { delayBefore, retry } from '@spillway/policy';
import type { Logger } from 'spillway';
import { exitStatus } from '../output/exit-status.ts';
import { note } from '../terminal/streams.ts';
import type { Crew } from './crew.ts';
import type { ChildReport, Ready } from './options.ts';
import { stopSignal } from '../stop-signal.ts';

const backoff = retry.jittered(Infinity, 100, 30_000);
/** A child that lived this long was not part of a crash loop. */
const steadyAfterMs = 30_000;

interface Ending {
  readonly message: string;
  readonly status: number;
}

/**
 * Keeps `count` copies of this command running until SIGTERM or SIGINT, and resolves with the exit status. If the
 * first to end does so before any has been ready, the fault is in the command: it is reported, and nothing restarts.
 */
export async function superviseProcesses(
  count: number,
  crew: Crew,
  logger: Logger,
  announce: (ready: Ready) => void,
): Promise<number> {
  const children = new Set<ChildProcess>();
  const stopping = new AbortController();
  const stopped = stopping.signal;
  const firstPids = new Map<number, number>();
  let status: number = exitStatus.succeeded;

  setMaxListeners(0, stopped);
  stopSignal(() => {
    status = exitStatus.interrupted;
    for (const child of children) child.kill('SIGKILL');
  }).addEventListener('abort', () => stopping.abort());
  stopped.addEventListener('abort', () => {
    for (const child of children) if (child.connected) child.disconnect();
  });

  const keepRunning = async (slot: number): Promise<void> => {
    for (let deaths = 1; ; deaths++) {
      const startedAt = performance.now();
      const child = startChild();
      children.add(child);
      const ending = await endOf(child, (pipelines) => {
        crew.join(slot, child);
        if (firstPids.size === count) {
          logger.info({ child: child.pid }, 'A worker process is ready again.');
          return;
        }
        firstPids.set(slot, child.pid ?? 0);
        if (firstPids.size === count) announce({ pipelines, pids: [...firstPids.values()] });
      });
      children.delete(child);
      if (stopped.aborted) return;
      if (firstPids.size === 0) {
        note(ending.message);
        status = ending.status;
        stopping.abort();
        return;
      }
      if (performance.now() - startedAt > steadyAfterMs) deaths = 1;
      const restartInMs = delayBefore(backoff, deaths, Math.random);
      logger.warn({ child: child.pid, restartInMs }, ending.message);
      if (!(await sleep(restartInMs, true, { signal: stopped }).catch(() => false))) return;
    }
  };

  await Promise.all(Array.from({ length: count }, (_, slot) => keepRunning(slot)));
  return status;
}

function startChild(): ChildProcess {
  const [, script = '', ...args] = process.argv;
  return spawn(process.execPath, [...process.execArgv, script, '--supervised', ...args], {
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
}

function endOf(child: ChildProcess, onReady: (pipelines: readonly string[]) => void): Promise<Ending> {
  let failure: Ending | undefined;
  // A user's code may send messages of its own.
  child.on('message', (report: ChildReport | { spillway?: undefined } | null) => {
    if (report?.spillway === 'ready') onReady(report.pipelines);
    if (report?.spillway === 'failed') failure = report;
  });
  return new Promise((resolve) => {
    const end = (how: string): void =>
      resolve(failure ?? { message: `A worker process ${how}.`, status: exitStatus.failed });
    child.on('error', (error) => end(`could not be started: ${error.message}`));
    child.on('exit', (code, signal) => {
      const ended = (): void => end(signal ? `was killed by ${signal}` : `exited with status ${code ?? 0}`);
      // Its last report may still be in the channel.
      if (child.connected) child.once('disconnect', ended);
      else ended();
    });
  });
}

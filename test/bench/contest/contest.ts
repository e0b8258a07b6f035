import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { bundle } from '../bundle.ts';
import { Subprocess, type SubprocessOptions } from '../subprocess.ts';
import { duration, median, whole } from '../timing.ts';
import type { Orders } from './system.ts';
import type { Workload } from './workloads.ts';

export interface Entrant extends SubprocessOptions {
  readonly name: string;
  /** A bundle that calls `play`. */
  readonly program: string;
  readonly variant?: string;
}

export interface Result {
  readonly name: string;
  readonly about: string;
  readonly figure: number;
  /** The largest round's figure over the smallest's. */
  readonly spread: number;
}

const roundMs = Number(process.env.BENCH_ROUND_MS ?? 1500);

export const spillway = (variant: string): Entrant => ({
  name: 'Spillway',
  program: bundle('test/bench/contest/spillway.ts'),
  env: { BENCH_MODULE: bundle('test/bench/contest/module.ts') },
  variant,
});

export const shown = ({ inFlight }: Workload, figure: number) =>
  inFlight === 1 ? duration(figure) : `${whole(figure)}/s`;

/** Waits, within reason, for what the last round left behind (compaction, a rewrite of a log) to end. */
async function quiet(): Promise<void> {
  const busyMs = () => cpus().reduce((total, { times }) => total + times.user + times.sys, 0);
  for (const until = performance.now() + roundMs; performance.now() < until;) {
    const before = busyMs();
    await sleep(100);
    if (busyMs() - before <= 20) return;
  }
}

/** Starts each entrant on an empty store and warms it up. Then they take turns, each going first in its turn. */
export async function contest(workload: Workload, entrants: Entrant[], usualRepeats: number): Promise<Result[]> {
  const repeats = Number(process.env.BENCH_REPEATS ?? usualRepeats);
  const clients: Subprocess[] = [];
  try {
    const players = [];
    for (const entrant of entrants) {
      const orders: Orders = { workload: workload.name, variant: entrant.variant };
      const client = new Subprocess(entrant.program, orders, entrant);
      clients.push(client);
      players.push({ name: entrant.name, about: await client.answer<string>(), client, figures: [] as number[] });
      await client.ask(roundMs);
    }
    for (let repeat = 0; repeat < repeats; repeat++) {
      const first = repeat % players.length;
      for (const { client, figures } of [...players.slice(first), ...players.slice(0, first)]) {
        if (players.length > 1) await quiet();
        figures.push(await client.ask<number>(roundMs));
      }
    }
    return players.map(({ name, about, figures }) => {
      return { name, about, figure: median(figures), spread: Math.max(...figures) / Math.min(...figures) };
    });
  } finally {
    await Promise.all(clients.map((client) => client.release()));
  }
}

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { Subprocess } from '../subprocess.ts';
import { median, whole } from '../timing.ts';
import type { Orders } from './worker.ts';

const rounds = 9;
const workloads: Orders['workload'][] = [
  'one submit at a time',
  'one run at a time',
  '256 runs in flight',
  '64 keyed runs in flight',
  'a run of 500 partitions',
];
/** The first is what the others are compared with. */
const ways = ['log', 'log, sync: false', 'transactionSync', 'transaction', 'overlappingSync'];

const lmdbForStore: Plugin = {
  name: 'lmdb-for-store',
  setup({ onResolve }) {
    onResolve({ filter: /^\.\/store\.ts$/ }, ({ resolveDir }) =>
      resolveDir.endsWith(join('embedded', 'src')) ? { path: resolve('test/bench/commits/lmdb-store.ts') } : undefined,
    );
  },
};

async function bundled(name: string, plugins: Plugin[]): Promise<string> {
  const outfile = `.cache/bench/commits-${name}.mjs`;
  const settings = { bundle: true, format: 'esm', platform: 'node', packages: 'external' } as const;
  await build({ entryPoints: ['test/bench/commits/worker.ts'], outfile, plugins, ...settings });
  return outfile;
}

/** The ways take turns in short rounds, each on a store of its own, so that a busy machine slows them alike. */
async function compare(workload: Orders['workload'], processes: number): Promise<string> {
  const [withLog, withLmdb] = [await bundled('log', []), await bundled('lmdb', [lmdbForStore])];
  const top = mkdtempSync(join(tmpdir(), 'spillway-bench-'));
  const sides = ways.map((way) => ({ way, workers: [] as Subprocess[], rates: [] as number[] }));
  try {
    for (const [index, { way, workers }] of sides.entries()) {
      const orders: Orders = { dir: join(top, String(index)), sync: way !== 'log, sync: false', workload };
      while (workers.length < processes) {
        workers.push(new Subprocess(way.startsWith('log') ? withLog : withLmdb, orders, { env: { COMMITS: way } }));
        await workers.at(-1)?.answer();
      }
    }
    // Round 0 only warms up.
    for (let round = 0; round <= rounds; round++) {
      for (const { workers, rates } of round % 2 ? sides : sides.toReversed()) {
        const results = await Promise.all(workers.map((worker) => worker.ask<number>('round')));
        if (round > 0) rates.push(results.reduce((sum, rate) => sum + rate));
      }
    }
  } finally {
    await Promise.all(sides.flatMap(({ workers }) => workers.map((worker) => worker.release())));
    rmSync(top, { recursive: true });
  }
  const lines = sides.map(({ way, rates }) => {
    const ratio = median(rates.map((rate, round) => rate / (sides[0]?.rates[round] ?? NaN)));
    return `\n  ${way.padEnd(17)}${whole(median(rates)).padStart(7)}/s  ${ratio.toFixed(2)}×`;
  });
  return lines.join('');
}

/** The embedded engine's write-ahead log against the three ways in which LMDB commits durably by itself. */
export const commits = workloads.flatMap((workload) =>
  [1, 2].map((processes) => ({
    name: `commits: ${workload} (${processes === 1 ? 'one process' : 'two processes'})`,
    measure: () => compare(workload, processes),
  })),
);

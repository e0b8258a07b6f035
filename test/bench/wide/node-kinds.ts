import { clocked, duration, medianOf, whole } from '../timing.ts';
import { check } from './check.ts';
import { rowsOf, shapes, sizes, type Row, type Shape } from './data.ts';
import type { Door } from './doors.ts';
import { expected } from './expected.ts';
import { librarySetups, setups, type Setup } from './setups.ts';

export const nodesEntry = 'test/bench/wide/nodes.ts';

/** An async call is timed until its child's result is in hand. */
async function runMs(door: Door, kind: string, rows: Row[]): Promise<number> {
  const run = await door.run(kind, rows);
  const child = kind === 'async-call' ? await clocked(() => door.result(String(run.result.value))) : undefined;
  check((child ?? run).result.value, expected[kind]?.(rows));
  return run.ms + (child?.ms ?? 0);
}

/**
 * The large inputs, where `undefined` mixes every shape. A door costs the same for every kind, and a shape the same on
 * every engine, so only `BENCH_FULL=1` tries them all.
 */
function shapesFor(setup: Setup, kind: string): (Shape | undefined)[] {
  const isFull = Boolean(process.env.BENCH_FULL);
  if (!librarySetups.includes(setup)) return isFull || kind === 'map' ? [undefined] : [];
  return isFull || setup === librarySetups[0] ? shapes : [undefined];
}

async function measure(setup: Setup, door: Door, kind: string): Promise<string> {
  if (setup.staysWarm) await runMs(door, kind, rowsOf(sizes.large / 10));
  const small = await medianOf(setup.staysWarm ? 15 : 1, () => runMs(door, kind, rowsOf(sizes.small)));
  const large: string[] = [];
  for (const shape of shapesFor(setup, kind)) {
    large.push(`${duration(await runMs(door, kind, rowsOf(sizes.large, shape))).padStart(8)} ${shape ?? 'mixed'}`);
  }
  const rest = large.length > 0 ? `; ${whole(sizes.large)} rows ${large.join(', ')}` : '';
  return `${sizes.small} rows ${duration(small).padStart(8)}${rest}`;
}

export const nodeKinds = setups.flatMap((setup) =>
  Object.keys(expected).map((kind) => ({
    name: `wide: node ${kind} (${setup.name})`,
    measure: () => setup.use(nodesEntry, (door) => measure(setup, door, kind)),
  })),
);

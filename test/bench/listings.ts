import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, pipeline, PipelineError, type Context, type Ref, type Runtime } from 'spillway';
import { median, Rig, timed, whole } from './rig.ts';

/** `BENCH_SCALE=0.1` stores a tenth of the runs and letters. */
const scale = Number(process.env.BENCH_SCALE ?? 1);
const [runs, loneRuns] = [1_000_000 * scale, 10_000 * scale];
/** Letters: as the rows of one run, one each in runs that share batches, and one each in runs that do not. */
const [rowLetters, batchedLetters, loneLetters] = [50_000 * scale, 45_000 * scale, 5000 * scale];
const letters = rowLetters + batchedLetters + loneLetters;
const partitions = 10_000;

const refuse = (code: string) => () => {
  throw new PipelineError('Refused.', { kind: 'invalidData', code });
};
const plain = (name: string) => pipeline(name, (flow, n: Ref<number>) => flow.step('a', n, (given) => given + 1));
async function lastGoesOn(rows: number[], ctx: Context): Promise<number[]> {
  for (let done = 0; rows[0] === partitions - 1 && done < 1000 && !ctx.signal.aborted; done++) {
    ctx.progress(done, 1000);
    await sleep(100);
  }
  return rows;
}
const pipelines = [
  plain('plain'),
  plain('rare'),
  pipeline('failing', (flow, n: Ref<number>) => flow.step('a', n, refuse('FAILED'))),
  pipeline('lossy', (flow, n: Ref<number>) => flow.step('a', n, refuse('STEP'), { onError: 'deadLetter' })),
  pipeline('rows', (flow, rows: Ref<number[]>) => flow.map('a', rows, refuse('ROW'), { onError: 'deadLetter' })),
  pipeline('watched', (flow, rows: Ref<number[]>) => flow.partition('a', rows, lastGoesOn, { size: 1 })),
  pipeline('wide', (flow, rows: Ref<number[]>) => flow.partition('a', rows, async (some) => some, { size: 1 })),
];

const numbers = (length: number) => Array.from({ length }, (_, n) => n);

/** A key gives a run a batch of its own. */
async function runMany(runtime: Runtime, name: string, count: number, keyPrefix?: string): Promise<void> {
  const atOnce = keyPrefix ? 128 : 2048;
  for (let done = 0; done < count; done += atOnce) {
    const wave = numbers(Math.min(atOnce, count - done));
    await Promise.all(wave.map((n) => runtime.run(name, n, keyPrefix ? { key: `${keyPrefix}/${done + n}` } : {})));
  }
}

/** What filters look for is stored first, so that they must pass over all the rest. Resolves with the wide run's id. */
async function fill(runtime: Runtime): Promise<string> {
  await runtime.run('rare', 0);
  await runtime.run('failing', 0).catch(() => undefined);
  await runtime.run('rows', numbers(rowLetters), { value: false });
  const rounds = 10;
  for (const round of numbers(rounds)) {
    await runMany(runtime, 'plain', (runs - loneRuns - batchedLetters - loneLetters) / rounds);
    await runMany(runtime, 'lossy', batchedLetters / rounds);
    await runMany(runtime, 'plain', loneRuns / rounds, `round ${round}`);
    await runMany(runtime, 'lossy', loneLetters / rounds, `round ${round}`);
  }
  const { id } = await runtime.run('wide', numbers(partitions), { value: false });
  await runtime.idle();
  return id;
}

type Read = (client: Runtime, wide: string) => Promise<number>;

const size = async (found: Promise<readonly unknown[] | { items: readonly unknown[] }>) =>
  found.then((given) => ('items' in given ? given.items : given).length);

/** Each with what it must find. */
const reads: [name: string, expected: number, read: Read][] = [
  ['runs', 100, (client) => size(client.runs())],
  ['runs of a common pipeline', 100, (client) => size(client.runs({ pipeline: 'plain' }))],
  ['runs of a rare pipeline', 1, (client) => size(client.runs({ pipeline: 'rare' }))],
  ['runs that are degraded', 100, (client) => size(client.runs({ status: 'degraded' }))],
  ['runs that failed', 1, (client) => size(client.runs({ status: 'failed' }))],
  ['runs that are running', 0, (client) => size(client.runs({ status: 'running' }))],
  ['runs of the last hour', 100, (client) => size(client.runs({ since: Date.now() - 3_600_000 }))],
  ['letters', 100, (client) => size(client.deadLetters.list())],
  ["letters of one run's rows", 100, (client) => size(client.deadLetters.list({ pipeline: 'rows' }))],
  ['letters with a rare code', 1, (client) => size(client.deadLetters.list({ code: 'FAILED' }))],
  ['groups', 3, (client) => size(client.deadLetters.groups())],
  ['groups under a path', 1, (client) => size(client.deadLetters.groups({ path: 'rows/a' }))],
  ['losses', 2, (client) => size(client.losses())],
  ['workers', 1, (client) => size(client.workers())],
  ['overview', letters + 1, async (client) => (await client.overview()).openLetters],
  ['inspect', partitions, async (client, wide) => (await client.inspect(wide)).children[0]?.children.length ?? 0],
  ['timeline', 1, async (client, wide) => (await client.timeline(wide)).revisions.length],
];

/** What one update of `watch` costs on a run that has all but one of its parts behind it. */
async function watchMs(client: Runtime): Promise<number> {
  const id = await client.submit('watched', numbers(partitions));
  for await (const { children } of client.watch(id)) if (children[0]?.children[partitions - 1]?.progress) break;
  const busy = () => performance.eventLoopUtilization().active;
  const costs: number[] = [];
  let last = busy();
  for await (const _ of client.watch(id)) {
    if (costs.push(busy() - last) > 10) break;
    last = busy();
  }
  await client.cancel(id);
  return median(costs.slice(1));
}

async function measure(rig: Rig): Promise<string> {
  const worker = await openRuntime({ ...rig.store, pipelines, retention: { maxRuns: 2 * runs } });
  const fresh = async <T>(use: (client: Runtime) => Promise<T>) => {
    const client = await openRuntime(rig.store);
    return use(client).finally(() => client.close());
  };
  try {
    let wide = '';
    const fillMs = await timed(async () => (wide = await fill(worker)));
    const times: [string, number][] = [];
    for (const [name, expected, read] of reads) {
      const ms = await fresh((client) => timed(async () => assert.equal(await read(client, wide), expected, name)));
      times.push([name, ms]);
    }
    const pollMs = await fresh((client) => client.overview().then(() => timed(() => client.overview())));
    times.push(['overview, polled', pollMs], ['watch, each update', await fresh(watchMs)]);
    const slowest = Math.max(...times.map(([, ms]) => ms));
    const lines = times.map(([name, ms]) => `\n  ${name.padEnd(28)}${whole(ms).padStart(6)} ms`);
    return `slowest ${whole(slowest)} ms; stored in ${whole(fillMs / 1000)} s${lines.join('')}`;
  } finally {
    await worker.close();
  }
}

export const listings = (['embedded', 'nats'] as const).map((engine) => ({
  name: `listings: ${whole(runs)} runs, ${whole(letters)} letters (${engine})`,
  measure: () => Rig.use(engine, measure),
}));

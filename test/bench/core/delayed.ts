import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, type Runtime } from 'spillway';
import { bundle } from '../bundle.ts';
import { Rig } from '../rig.ts';
import { clocked, duration, medianOf, timed, whole } from '../timing.ts';
import { engines } from '../wide/setups.ts';

const waitingRuns = Number(process.env.DELAYED_RUNS ?? 1_000_000);
const submitsAtOnce = 2000;
/** These come due while the others wait. */
const due = { runs: 2000, apartMs: 10, afterMs: 5000 };
const wanted = { mb: 200, lateMs: 1000 };

/** Each has a time of its own. */
async function submit(client: Runtime, count: number, firstAt: number, apartMs: number): Promise<string[]> {
  const at = (n: number) => client.submit('late', firstAt + n * apartMs, { startAt: firstAt + n * apartMs });
  let ids: string[] = [];
  for (let from = 0; from < count; from += submitsAtOnce)
    ids = await Promise.all(Array.from({ length: Math.min(submitsAtOnce, count - from) }, (_, n) => at(from + n)));
  return ids;
}

/** Starts a worker, and has it serve ordinary runs and then delayed ones. */
async function serve(rig: Rig, client: Runtime) {
  const worker = rig.spawn({ options: { modules: [bundle('test/bench/core/delayed-pipelines.ts')] } });
  const firstMs = await timed(() => worker.ready.then(() => client.run('late', 0)));
  const ordinaryMs = await medianOf(21, () => timed(() => client.run('late', 0)));
  const ids = await submit(client, due.runs, Date.now() + due.afterMs, due.apartMs);
  await sleep(due.afterMs + due.runs * due.apartMs);
  const lateMs = await Promise.all(ids.map(async (id) => (await client.result<number>(id)).value));
  return {
    firstMs,
    ordinaryMs,
    earliestMs: Math.min(...lateMs),
    latestMs: Math.max(...lateMs),
    mb: (await worker.stop()) ?? NaN,
  };
}

async function measure(rig: Rig): Promise<string> {
  const client = await openRuntime(rig.store);
  try {
    const none = await serve(rig, client);
    // A second apart, so that no two share a batch.
    const stored = await clocked(() => submit(client, waitingRuns, Date.now() + 86_400_000, 1000));
    const many = await serve(rig, client);
    const holds = many.mb < wanted.mb && many.earliestMs >= 0 && many.latestMs < wanted.lateMs;
    return [
      `${whole(waitingRuns)} submitted in ${whole(stored.ms / 1000)} s`,
      `worker ${many.mb} MB (${none.mb} with none waiting; wanted under ${wanted.mb})`,
      `its first run after ${duration(many.firstMs)} (${duration(none.firstMs)})`,
      `an ordinary run ${duration(many.ordinaryMs)} (${duration(none.ordinaryMs)})`,
      `started ${many.earliestMs} to ${many.latestMs} ms late (wanted 0 to ${whole(wanted.lateMs)}): ${holds ? 'holds' : 'MISSED'}`,
    ].join('; ');
  } finally {
    await client.close();
  }
}

export const delayed = engines.map((engine) => ({
  name: `core: delayed runs (${engine})`,
  measure: () => Rig.use(engine, measure),
}));

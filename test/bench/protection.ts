import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime, type Runtime } from 'spillway';
import { module, Service } from '../protection/service.ts';
import { startNats } from '../support/nats-server.ts';
import { startProcess } from '../support/processes.ts';
import { mostInASecond } from '../support/rates.ts';

const upTo = (count: number) => Array.from({ length: count }, (_, at) => at + 1);
const percent = (share: number) => `${(100 * share).toFixed(1)}%`;

/** Four worker processes on NATS, a client, and a service for them to call. */
async function withCluster(measure: (client: Runtime, service: Service) => Promise<string>): Promise<string> {
  const [server, service] = await Promise.all([startNats(), Service.start()]);
  const workers = upTo(4).map(() =>
    startProcess(process.execPath, ['dist/cli.js', 'worker', module, '--nats', server.url]),
  );
  const client = await openRuntime({ nats: server.url });
  try {
    await Promise.all(workers.map((worker) => worker.printed(/Worker ready/, 60_000)));
    return await measure(client, service);
  } finally {
    for (const { child } of workers) child.kill('SIGKILL');
    await client.close();
    service.stop();
    await server.stop();
  }
}

/** One at a time, so that they spread over the workers. It resolves with a wait for all their rows. */
async function submitRuns(
  client: Runtime,
  name: string,
  { params }: Service,
  rows: number,
): Promise<() => Promise<void>> {
  const ids: string[] = [];
  while (ids.length < 20) ids.push(await client.submit(name, upTo(rows / 20), { params }));
  return async () => {
    for (const { status, value } of await Promise.all(ids.map((id) => client.result(id))))
      assert.deepEqual([status, value], ['succeeded', upTo(rows / 20)]);
  };
}

async function limit(client: Runtime, service: Service): Promise<string> {
  const { requests } = service;
  let refused = 0;
  service.answer = ({ arrivedAt }) => (arrivedAt - (requests.at(-201)?.arrivedAt ?? 0) < 1000 ? (refused++, 429) : 200);
  await (
    await submitRuns(client, 'limited', service, 4000)
  )();
  const times = requests.map(({ arrivedAt }) => arrivedAt);
  const perSecond = (1000 * times.length) / (Math.max(...times) - Math.min(...times));
  const callers = new Set(requests.map(({ pid }) => pid)).size;
  return `${perSecond.toFixed(0)} calls/s (${percent(perSecond / 200)}) from ${callers} workers, ${mostInASecond(times)} in the busiest second, ${refused} refused`;
}

async function outage(client: Runtime, service: Service): Promise<string> {
  const { requests, params } = service;
  const finished = await submitRuns(client, 'guarded', service, 3000);
  await sleep(2000);
  const warm = requests.length;
  await sleep(5000);
  const healthy = requests.length;
  service.answer = () => 503;
  const answers: Promise<unknown>[] = [];
  for (const until = Date.now() + 30_000; Date.now() < until; await sleep(50))
    answers.push(client.run('online', 'x', { params, durable: false }).then(({ value }) => value, String));
  const fallbacks = (await Promise.all(answers)).filter((value) => value === 'fallback').length;
  const calls = requests.length - healthy;
  service.answer = () => 200;
  await finished();
  const retries = requests.filter(({ attempt }) => attempt > 1).length;
  return `${calls} calls, ${percent(1 - calls / (6 * (healthy - warm)))} fewer; ${fallbacks} of ${answers.length} requests fell back; no row lost, ${retries} retries used`;
}

async function hedging(client: Runtime, service: Service): Promise<string> {
  const [usualMs, runs] = [20, 3000];
  service.answer = () => sleep(Math.random() < 0.02 ? 20 * usualMs : usualMs, 200);
  const measure = async (hedgeAfterMs: number, count: number) => {
    const options = { params: { ...service.params, hedgeAfterMs }, durable: false };
    const before = service.requests.length;
    const times: number[] = [];
    const lane = async () => {
      for (let done = 0; done < count / 8; done++) {
        const began = performance.now();
        await client.run('hedged', 'x', options);
        times.push(performance.now() - began);
      }
    };
    await Promise.all(upTo(8).map(lane));
    const p99Ms = times.sort((a, b) => a - b)[Math.floor(0.99 * times.length)] ?? NaN;
    return { p99Ms, extra: (service.requests.length - before) / times.length - 1 };
  };
  const plain = await measure(0, runs);
  const hedged = await measure(2 * usualMs, runs);
  return `p99 from ${plain.p99Ms.toFixed(0)} ms to ${hedged.p99Ms.toFixed(0)} ms (${(plain.p99Ms / hedged.p99Ms).toFixed(1)} times), for ${percent(hedged.extra)} more calls`;
}

export const protection = [
  { name: 'protection: a limit of 200 calls a second', measure: () => withCluster(limit) },
  { name: 'protection: a breaker in a 30 s outage', measure: () => withCluster(outage) },
  { name: 'protection: hedging 2% of calls that are 20 times slower', measure: () => withCluster(hedging) },
];

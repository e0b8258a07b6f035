import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { openRuntime } from 'spillway';
import { stoppedLater, withCleanup } from '../../support/cleanup.ts';
import { startNats, startNatsCluster } from '../../support/nats-server.ts';
import { Crew } from '../crew.ts';
import { pick } from '../pick.ts';
import { quiet } from '../quiet.ts';
import { sum } from '../sum.ts';
import { leftovers } from './leftovers.ts';
import { Load } from './load.ts';
import { sample, type Sample } from './sample.ts';

const maxAgeMs = 10_000;
/** A listing that a race has left stale is put right only after a minute. */
const settleMs = 120_000;
const sampleCount = 60;
/** How far the last third of the samples may lie above the middle third. Steady growth from nothing would give 67%. */
const mostGrowth: Partial<Sample> = { rssMB: 0.1, heapMB: 0.05, storedMB: 0.15, subjects: 0.15 };

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '10' }, cluster: { type: 'boolean' } } });
const forMs = Number(values.minutes) * 60_000;

const row = (cells: readonly (string | number)[]): void =>
  console.log(
    cells.map((cell) => (typeof cell === 'number' ? cell.toFixed(1).replace('.0', '') : cell).padStart(10)).join(''),
  );

function judge(samples: readonly Sample[]): string[] {
  const third = sampleCount / 3;
  return (Object.keys(pick(samples, 0)) as (keyof Sample)[]).flatMap((name) => {
    const mean = (from: number): number => sum(samples.slice(from, from + third).map((one) => one[name])) / third;
    const [middle, last, most] = [mean(third), mean(2 * third), mostGrowth[name]];
    const grows = most !== undefined && last > middle * (1 + most);
    row([name, middle, last, most === undefined ? '' : grows ? 'grows' : 'level']);
    return grows ? [`${name} does not level off.`] : [];
  });
}

await withCleanup(async (defer) => {
  if (!(forMs >= 60_000)) {
    console.error('Give --minutes a number, 1 or more.');
    return 2;
  }
  const nats = await (values.cluster ? stoppedLater(defer, startNatsCluster()) : stoppedLater(defer, startNats()));
  const server = 'servers' in nats ? pick(nats.servers, 0) : nats;
  const crew = new Crew({
    module: join(import.meta.dirname, 'pipelines.ts'),
    nats: nats.url,
    flags: ['--retention-max-age-ms', String(maxAgeMs)],
    nodeFlags: ['--expose-gc'],
  });
  defer(() => crew.stop());
  const workers = await Promise.all([crew.start(), crew.start()]);
  const client = await openRuntime({ nats: nats.url, logger: quiet });
  defer(() => client.close());

  console.log(`Two workers on nats-server ${nats.version}; ended runs are kept for ${maxAgeMs / 1000} s.`);
  row(['seconds', 'runs', ...Object.keys(await sample(workers, server))]);
  const load = new Load(client, maxAgeMs);
  const began = Date.now();
  const loaded = load.keepUp(forMs);
  const samples: Sample[] = [];
  while (samples.length < sampleCount) {
    await sleep(Math.max(0, began + ((samples.length + 1) * forMs) / sampleCount - Date.now()));
    const count = samples.push(await sample(workers, server));
    if (count % 3 === 0)
      row([Math.round((Date.now() - began) / 1000), load.ended, ...Object.values(pick(samples, count - 1))]);
  }
  await loaded;

  const left = await leftovers(nats.url, settleMs);
  row(['at rest', load.ended, ...Object.values(await sample(workers, server))]);

  console.log(`\n${load.discarded} letters were discarded. Means of the middle and the last third:`);
  const problems = [...judge(samples), ...crew.deaths, ...Object.keys(crew.errors), ...load.problems];
  problems.push(...left.map((subject) => `${subject} was never removed.`));
  console.log(problems.length > 0 ? problems.slice(0, 30).join('\n') : 'Memory and storage level off.');
  return problems.length > 0 ? 1 : 0;
});

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openRuntime } from 'spillway';
import { stoppedLater, type Defer } from '../../support/cleanup.ts';
import { startNatsCluster } from '../../support/nats-server.ts';
import { Crew } from '../crew.ts';
import { quiet } from '../quiet.ts';
import { sum } from '../sum.ts';
import { audit } from './audit.ts';
import { Faults } from './faults.ts';
import { readJournals } from './journals.ts';
import { Load } from './load.ts';
import { tokensIn } from './tokens.ts';

const workerCount = 3;
const leaseMs = 3000;
/** With everything mended, a run that takes longer than this is lost. */
const settleMs = 120_000;

export interface Plan {
  readonly runs: number;
  /** Each round kills two workers, freezes two, and kills a stream's leader. */
  readonly rounds: number;
  readonly roundMs: number;
  readonly say?: (line: string) => void;
}

/** Runs the plan on three servers and three workers. All is well if there are no `problems`. */
export async function chaos({ runs, rounds, roundMs, say }: Plan, defer: Defer) {
  const cluster = await stoppedLater(defer, startNatsCluster());
  const module = join(import.meta.dirname, 'pipelines.ts');
  const crew = new Crew({ module, nats: cluster.url, flags: ['--lease-ms', String(leaseMs)] });
  defer(() => crew.stop());
  const workers = await Promise.all(Array.from({ length: workerCount }, () => crew.start()));
  const client = await openRuntime({ nats: cluster.url, logger: quiet });
  defer(() => client.close());

  const load = new Load(client);
  const faults = new Faults({ cluster, crew, workers, leaseMs, isBusy: () => load.inFlight.size > 0 });
  const began = Date.now();
  for (let round = 1; round <= rounds; round++) {
    const due = Math.round((runs * round) / rounds);
    const stalled = AbortSignal.timeout(roundMs + settleMs);
    const mended = faults.round(roundMs);
    await Promise.all([load.submit(due - load.submitted, roundMs, mended, stalled), mended]);
    say?.(
      `Round ${round} of ${rounds}: ${load.endings.size} runs ended, ${load.inFlight.size} in flight, ${load.problems.length} problems.`,
    );
    if (load.submitted < due) break;
  }
  for (const deadline = Date.now() + settleMs; load.inFlight.size > 0 && Date.now() < deadline;) await sleep(100);
  const seconds = Math.round((Date.now() - began) / 1000);

  const problems = [...crew.deaths, ...load.problems];
  if (load.endings.size < runs) problems.push(`Only ${load.endings.size} of ${runs} runs gave a result.`);
  const letters = sum([...load.endings.values()].map((ending) => ending.letters));
  const listed = sum((await client.deadLetters.groups()).map(({ count }) => count));
  if (listed !== letters) problems.push(`${listed} dead letters are listed, not ${letters}.`);

  const { runs: recorded, ...journals } = await readJournals(cluster.url);
  const calls = readdirSync(crew.dir)
    .filter((name) => name.startsWith('seen-'))
    .flatMap((name) => readFileSync(join(crew.dir, name), 'utf8').split('\n').slice(0, -1));
  const all = [...recorded.values()];
  return {
    problems: [...problems, ...audit(recorded, load.endings, calls.flatMap(tokensIn))],
    runs: { ended: load.endings.size, keyed: load.keyed, letters, seconds },
    faults: faults.counts,
    recovery: {
      ...journals,
      restarts: sum(all.map(({ restarts }) => sum([...restarts.values()]))),
      repeatedCalls: calls.length - sum(all.map(({ tokens }) => tokens.size)),
    },
    stuckServers: faults.stuckServers,
    workerErrors: crew.errors,
  };
}

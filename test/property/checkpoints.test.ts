import { join } from 'node:path';
import { openEmbeddedEngine } from '@spillway/embedded';
import fc from 'fast-check';
import type { RunOutcome, Runtime } from 'spillway';
import { expect } from 'vitest';
import { quiet } from '../contract/contract-kit.ts';
import { workerOn } from '../support/worker-on.ts';
import { allMended } from './behaviour.ts';
import { forAll } from './for-all.ts';
import { nodesIn, withoutChunk, type NodeSpec } from './graph-spec.ts';
import { actorsOf, expectAllowed, openLetters, outcomeOf } from './observe.ts';
import { printable, scenarios, type Scenario } from './random-graphs.ts';
import { Subject } from './subject.ts';

const mostTakeovers = 6;

/** The graph as the body of a loop that emits its result, and hands its input on to the next round. */
function looped({ graph, ...rest }: Scenario): Scenario {
  const state: NodeSpec = { kind: 'step', name: 'step900', from: ['input'], does: 'mend', onReplay: 'rerun' };
  const body = { ...graph, nodes: [...graph.nodes, state], result: state.name, emit: graph.result };
  const loop: NodeSpec = { kind: 'loop', name: 'loop901', from: ['start'], size: 4, bodies: [body] };
  return printable({ ...rest, graph: { entry: 'start', nodes: [loop], result: 'loop901.rows' } });
}

forAll(
  'a run that is taken over from checkpoints, also in a replay, ends as the reference says and calls no finished unit',
  { embedded: 25 },
  fc.tuple(fc.oneof(scenarios, scenarios.map(looped)), fc.integer({ min: 1, max: 8 })),
  async ([scenario, callsPerWorker], site) => {
    const client = await site.client();
    let id = '';

    /** Has one worker after another make a few calls of the revision that `start` begins. */
    async function relay(stage: number, start: () => Promise<RunOutcome>): Promise<RunOutcome> {
      let ended: Promise<RunOutcome> | undefined;
      let finished = new Set<string>();
      for (let takeovers = 0; ; takeovers++) {
        const subject = Object.assign(new Subject(scenario.graph, scenario.pace), { stage });
        const reached = subject.reaches(takeovers < mostTakeovers ? callsPerWorker : Infinity);
        const engine = await openEmbeddedEngine({ dir: join(site.dir, 'store'), logger: quiet, sync: false });
        const worker: Runtime = await workerOn(engine, [subject.pipeline], { recordsPerCheckpoint: 1 });
        const outcome = await Promise.race([reached, (ended ??= start())]).finally(() => worker.close());
        const paths = subject.calls.map(({ path }) => path);
        expect(paths.filter((path) => finished.has(path) || finished.has(withoutChunk(path)))).toEqual([]);
        if (outcome !== true) return outcome;
        const actors = await actorsOf(client, id);
        const done = actors.filter(
          ({ state, revision }) =>
            revision === actors[0]?.revision && ['succeeded', 'degraded', 'failed'].includes(state),
        );
        finished = new Set(done.map(({ path }) => path));
      }
    }

    const outcome = await relay(0, async () =>
      outcomeOf(client.result((id = await client.submit('p', scenario.input)))),
    );
    const letters = await openLetters(client, id);
    expectAllowed(scenario, outcome, letters);
    if (letters.length === 0) return;

    const ids = letters.map((letter) => letter.id);
    const replay = async () => (await client.deadLetters.replay(ids, { rerunSteps: true }))[0] as RunOutcome;
    const healed = await relay(allMended, replay);
    // A skipped step keeps its old result, and healed rows form partitions of their own.
    const remembers = nodesIn(scenario.graph).some(({ kind, onReplay }) => onReplay === 'skip' || kind === 'partition');
    expect(healed.failure?.message ?? '').not.toContain('has no datum');
    if (healed.status === 'succeeded' && !remembers)
      expectAllowed(scenario, healed, await openLetters(client, id), allMended);
  },
);

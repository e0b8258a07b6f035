import { pathPattern, pathsDownTo } from '@spillway/history';
import { explain, type Fate, type Fault, type NodeExplanation, type RunOutcome } from 'spillway';
import type { TestRuntime } from 'spillway/testing';
import { expect, it } from 'vitest';
import { open } from '../testing/open.ts';
import { RandomPipeline } from './explain-graphs.ts';
import { rowKinds } from './graph-spec.ts';
import { outcomeOf } from './observe.ts';

const { PROPERTY_SEED = '1', PROPERTY_RUNS = '25' } = process.env;
const seeds = Array.from({ length: Number(PROPERTY_RUNS) }, (_, at) => Number(PROPERTY_SEED) + at);
/** Longer than any time in a generated graph. */
const forEverMs = 86_400_000;
const fanOuts = ['partition', 'join', ...rowKinds];

/** The faults that bring a run to the node and trouble it there, in the first round and in one unit or in all. */
function faultsFor(
  nodes: readonly NodeExplanation[],
  { path }: NodeExplanation,
  trouble: object,
  isEverywhere: boolean,
) {
  const gates: Fault[] = [];
  let numbered = 'p';
  for (const above of pathsDownTo(path).slice(1)) {
    const { kind, side, container } = nodes.find((node) => node.path === above) as NodeExplanation;
    const gate =
      side === 'fallback' && nodes.find((node) => node.container === container && /\/gate\d+$/.test(node.path));
    if (gate) gates.push({ path: numbered + gate.path.slice(container?.length), fail: 'logic' });
    numbered += above.slice(above.lastIndexOf('/'));
    if (kind === 'loop') numbered += '/1';
    else if (fanOuts.includes(kind) && !isEverywhere) numbered += '/0';
  }
  return { gates, fault: { path: numbered, ...trouble } };
}

function bare(path: string): string {
  return pathPattern(path).replaceAll('/*', '');
}

/** What a run shows of a fate, in the same terms. */
function observed({ status, losses }: RunOutcome, gates: readonly Fault[], tookMs: number) {
  const gated = gates.map(({ path }) => bare(path));
  const own = losses.filter(({ failure }) => !gated.includes(bare(failure.path)));
  if (tookMs >= forEverMs) return { status: 'hangs' };
  return status === 'failed' ? { status } : { status, losses: own };
}

async function check(runtime: TestRuntime, subject: RandomPipeline, fate: Fate, gates: Fault[], fault: Fault) {
  const { params, deadlineMs } = subject;
  const [startedAt, logged] = [runtime.now(), runtime.logs.length];
  // Only a durable run lets the troubled node finish when one that waits for it has failed.
  const durable = fate.overdue !== undefined || fault.path.length % 4 === 0;
  const options = { params, deadlineMs, faults: [...gates, fault], durable };
  const outcome = await outcomeOf(runtime.run('p', [], options));
  const tookMs = runtime.now() - startedAt;
  const seen = observed(outcome, gates, tookMs);
  const story = JSON.stringify({ options, fate, failure: outcome.failure?.message });

  expect(seen.status, story).toBe(fate.status);
  if (fate.status === 'hangs') return tookMs;
  expect(tookMs, story).toBe(fate.afterMs);
  const retries = runtime.logs.slice(logged).filter(({ fields }) => fields.retryInMs !== undefined);
  // A retry that is logged is not made if the time runs out first.
  const scheduled = Math.max(0, ...retries.map(({ fields }) => Number(fields.attempt)));
  expect(fate.cutShortBy ? [fate.retries, fate.retries + 1] : [fate.retries], story).toContain(scheduled);
  if (fate.status !== 'degraded') return tookMs;
  const { loss, by, overdue = [], fallsShort } = fate;
  const others = [...overdue, ...fallsShort];
  const own = seen.losses?.filter(({ kind }) => kind === loss).map(({ path }) => bare(path)) ?? [];
  const more = seen.losses?.filter(({ kind }) => kind !== loss).map(({ path }) => bare(path));
  expect(own, story).not.toEqual([]);
  expect(overdue.length > 0 ? others : [], story).toEqual(expect.arrayContaining(more ?? []));
  if (loss !== 'branch' && loss !== 'captured')
    expect(
      [...new Set(own)].filter((path) => by.includes(path) || !overdue.includes(path)),
      story,
    ).toEqual(by);
  return tookMs;
}

it.each(seeds)(
  'what explain says of each node is what a run does when that node fails or hangs (seed %i)',
  async (seed) => {
    const subject = new RandomPipeline(seed);
    const { pipeline, params, deadlineMs } = subject;
    const kind = seed % 5 === 0 ? 'invalidData' : 'network';
    const { nodes, worstCase } = await explain(pipeline, { params, deadlineMs, kind });
    const runtime = await open({ pipelines: [pipeline] });
    for (const node of nodes) {
      const { fails, allFail = fails, timesOut } = node;
      if (!fails || !allFail || !timesOut) continue;
      for (const [fate, trouble, isEverywhere] of [
        [fails, { fail: fails.kind }, false],
        [allFail, { fail: fails.kind }, true],
        [timesOut, { slowMs: forEverMs }, false],
      ] as const) {
        const { gates, fault } = faultsFor(nodes, node, trouble, isEverywhere);
        expect(await check(runtime, subject, fate, gates, fault)).toBeLessThanOrEqual(worstCase.ms ?? Infinity);
      }
    }
  },
);

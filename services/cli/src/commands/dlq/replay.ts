import { parseLetterId, planMeanings } from '@spillway/history';
import {
  loadPipelines,
  UsageError,
  type LetterFilter,
  type Params,
  type PlannedWork,
  type RunOutcome,
  type Runtime,
} from 'spillway';
import { exitStatus, statusOf } from '../../output/exit-status.ts';
import { following } from '../../output/follow.ts';
import { summarise, writeOutput, type OutcomeOptions } from '../../output/outcome.ts';
import { untilAborted, withSession, type Session } from '../../session.ts';
import { printJson } from '../../terminal/json.ts';
import { printListing, type Listing } from '../../terminal/listing.ts';
import { note } from '../../terminal/streams.ts';
import { counted, number } from '../../terminal/text.ts';
import { finishOthers } from '../../unfinished-runs.ts';
import { prepareRequest, type RequestOptions } from './replay-request.ts';

interface ReplayOptions extends OutcomeOptions, RequestOptions {
  readonly param?: Params;
  readonly rerunSteps?: boolean;
  readonly freshKeys?: boolean;
  readonly workerVersion?: string;
  readonly dryRun?: boolean;
}

const none = 'No open dead letters match.';
const mostSummarised = 5;

type RunsWork = PlannedWork & { readonly id: string };

const plan: Listing<RunsWork> = {
  none,
  columns: { RUN: ({ id }) => id, NODE: ({ path }) => path, PLAN: ({ action }) => planMeanings[action] },
};

export async function replay(ids: string[], options: ReplayOptions): Promise<number> {
  const { output, param: params, rerunSteps, freshKeys, workerVersion: version, dryRun } = options;
  const requestFor = await prepareRequest(ids, options);
  const pipelines = await loadPipelines(options.module ?? []);

  return withSession({ ...options, pipelines }, async (session) => {
    const { runtime, signal } = session;
    const { selection, replay } = await untilAborted(requestFor(runtime), signal);
    const { only, several } = await runsOf(runtime, selection);
    if (several && output !== undefined) {
      throw new UsageError('--output takes the result of one run, and these letters are of several. Add --run RUN.');
    }
    const replaying = replay({ params, rerunSteps, freshKeys, version, dryRun, value: false });
    const outcomes = await untilAborted(only ? following(runtime, only, replaying) : replaying, signal);
    session.flushLogs();
    if (options.json) await printJson({ items: outcomes });
    if (dryRun) {
      const items = outcomes.flatMap(({ id, plan = [] }) => plan.map((work) => ({ id, ...work })));
      if (!options.json) await printPlan(items);
      return exitStatus.succeeded;
    }
    await report(session, outcomes, options);
    await finishOthers(session, options);
    return statusOf(outcomes, options.allowDegraded);
  });
}

async function printPlan(items: RunsWork[]): Promise<void> {
  await printListing({ items }, plan);
  if (items.some(({ action }) => action === 'refuse')) {
    note('Set onReplay on each step that blocks the replay. Or, if it is safe to repeat them, add: --rerun-steps');
  }
}

async function report(session: Session, outcomes: readonly RunOutcome[], options: ReplayOptions): Promise<void> {
  if (outcomes.length === 0) {
    note(none);
    return;
  }
  const notable = outcomes.length === 1 ? outcomes : outcomes.filter(({ status }) => status !== 'succeeded');
  for (const outcome of notable.slice(0, mostSummarised)) {
    await writeOutput(session, outcome, options);
    await summarise(session.runtime, outcome, options);
  }
  if (outcomes.length === 1) return;
  const counts = new Map<string, number>();
  for (const { status } of outcomes) counts.set(status, (counts.get(status) ?? 0) + 1);
  const tally = [...counts].map(([status, count]) => `${number(count)} ${status}`);
  note(`Replayed ${counted(outcomes.length, 'run')}: ${tally.join(', ')}.`);
}

/** Which runs the letters belong to, found without listing the letters. */
async function runsOf(
  { deadLetters }: Runtime,
  selection: string[] | LetterFilter,
): Promise<{ only?: string; several: boolean }> {
  const groups = Array.isArray(selection)
    ? selection.map((example) => ({ example, runs: 1 }))
    : await deadLetters.groups(selection);
  const runs = new Set(groups.map(({ example }) => parseLetterId(example)?.runId));
  const several = runs.size > 1 || groups.some((group) => group.runs > 1);
  return { only: several ? undefined : [...runs][0], several };
}

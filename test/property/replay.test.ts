import fc from 'fast-check';
import { UsageError, type ActorView, type RunOutcome } from 'spillway';
import { expect } from 'vitest';
import { allMended } from './behaviour.ts';
import { forAll } from './for-all.ts';
import { nodesIn, pattern, withoutChunk } from './graph-spec.ts';
import { actorsOf, expectAllowed, isIncurable, openLetters, outcomeOf } from './observe.ts';
import { scenarios, sometimes } from './random-graphs.ts';
import { partialReplays } from './random-replays.ts';
import { Subject, type Call } from './subject.ts';

/** With every fault mended, each replay gets past at least one more failure that no fault caused. */
const mostReplays = 12;

/** A node that has never started may be named by the container that will start it. */
function isPlanned({ node, path }: Call, plan: NonNullable<RunOutcome['plan']>, started: ReadonlySet<string>): boolean {
  const own = pattern(node.kind === 'partition' ? path.replace(/\/\d+$/, '') : withoutChunk(path));
  return plan.some((work) => {
    const named = pattern(work.path);
    if (work.action === 'skip') return false;
    return (
      named === own || named === pattern(path) || (own.startsWith(`${named}/`) && !started.has(withoutChunk(path)))
    );
  });
}

/** The rows of such a part go to a new one, so its steps are repeated under another path. */
function stepsOfUndoneParts(before: readonly ActorView[], after: readonly ActorView[]): string[] {
  const abandoned = new Set(
    after.filter(({ kind, state }) => kind === 'part' && state === 'abandoned').map(({ path }) => path),
  );
  const undone = before.filter(({ path, state }) => state === 'succeeded' && abandoned.has(path));
  const steps = before.filter(
    ({ path, state }) => state === 'succeeded' && undone.some((part) => path.startsWith(`${part.path}/`)),
  );
  return steps.map(({ path }) => pattern(path));
}

forAll(
  'D3, D5: replays empty the queue once faults are mended, call only what a dry run names, and repeat no step unasked',
  { embedded: 40, nats: 2 },
  fc.tuple(scenarios, partialReplays, sometimes(3, fc.nat(5)), sometimes(2, fc.nat(5))),
  async ([scenario, partial, closeAt, cancelAt], site) => {
    const subject = new Subject(scenario.graph, scenario.pace);
    let worker = await site.worker([subject.pipeline], { drainMs: 0 });
    const runtime = closeAt === undefined ? worker : await site.client();
    let outcome = await outcomeOf(worker.run('p', scenario.input));
    let letters = await openLetters(runtime, outcome.id);
    const [started, succeeded] = [new Set<string>(), new Set<string>()];

    for (
      let round = 0;
      letters.length > 0 && round < partial.length + (letters.some(isIncurable) ? 2 : mostReplays);
      round++
    ) {
      const { stage, choose } = partial[round] ?? { stage: allMended, choose: (all: typeof letters) => all };
      const ids = choose(letters).map(({ id }) => id);
      const before = await actorsOf(runtime, outcome.id);
      for (const { path, state, attempt, children } of before) {
        if (state === 'succeeded') succeeded.add(path);
        if (state === 'failed') succeeded.delete(path);
        if (attempt !== undefined || children.length > 0) started.add(path);
      }
      subject.stage = stage;
      subject.takeCalls();

      const dryRun = async (rerunSteps: boolean) =>
        (await runtime.deadLetters.replay(ids, { dryRun: true, rerunSteps }))[0]?.plan ?? [];
      let plan = await dryRun(false);
      const rerunSteps = plan.some(({ action }) => action === 'refuse');
      if (rerunSteps) {
        await expect(runtime.deadLetters.replay(ids)).rejects.toThrow(UsageError);
        plan = await dryRun(true);
      }
      const replay = runtime.deadLetters.replay(ids, { rerunSteps });
      const mayCancel = cancelAt !== undefined && round < partial.length;
      const stopAt = mayCancel ? cancelAt : closeAt;
      const isReached =
        stopAt !== undefined && (await Promise.race([subject.reaches(stopAt), replay.then(() => false)]));
      if (isReached && mayCancel) await runtime.cancel(outcome.id);
      else if (isReached) {
        await worker.close();
        worker = await site.worker([subject.pipeline], { drainMs: 0 });
      }
      [outcome] = (await replay) as [RunOutcome];

      // A handler that the last revision abandoned may still be reached.
      const calls = subject.takeCalls().filter(({ revision }) => revision === outcome.revision);
      const context = `in revision ${outcome.revision}, with the plan ${plan.map(({ path, action }) => `${action} ${path}`).join(', ')}`;
      const hasStoppedShort = outcome.status === 'failed' || outcome.status === 'cancelled';
      const undone = hasStoppedShort ? [] : stepsOfUndoneParts(before, await actorsOf(runtime, outcome.id));
      const repeated = calls.filter(
        ({ node: { kind, onReplay = rerunSteps ? 'rerun' : 'refuse' }, path }) =>
          (kind === 'step' || kind === 'source') &&
          onReplay !== 'rerun' &&
          (succeeded.has(path) || (onReplay === 'refuse' && undone.includes(pattern(path)))),
      );
      expect(
        repeated.map(({ path }) => path),
        `steps repeated ${context}`,
      ).toEqual([]);
      expect(
        calls.filter((call) => !isPlanned(call, plan, started)).map(({ path }) => path),
        `unplanned calls ${context}`,
      ).toEqual([]);
      letters = await openLetters(runtime, outcome.id);
      if (hasStoppedShort) expect(letters, `the letters of a run that stopped short ${context}`).not.toEqual([]);
      else {
        const named = new Set(outcome.losses.flatMap((loss) => loss.deadLetterIds));
        expect(named, `the letters that losses name ${context}`).toEqual(new Set(letters.map(({ id }) => id)));
      }
    }

    if (letters.some(isIncurable)) return;
    expect(
      letters.map(({ path, failure }) => `${path}: ${failure.message}`),
      'letters left open',
    ).toEqual([]);
    // A skipped step keeps its old result, and healed rows form partitions of their own.
    const remembers = nodesIn(scenario.graph).some(({ kind, onReplay }) => onReplay === 'skip' || kind === 'partition');
    if (outcome.status === 'succeeded' && !remembers) expectAllowed(scenario, outcome, letters, subject.stage);
  },
);

import { misfitOf, misfitOfEdit, planReplay, type Recorder } from '@spillway/actors';
import type { Registry } from '@spillway/graph';
import { numbersIn, rangesOf } from '@spillway/base';
import { letterIdOf, type AnswerEntry, type PlannedWork, type RevisionEntry, type RunHistory } from '@spillway/history';
import type { ReplayCommand } from './commands.ts';
import { editsLeftIn, storeEdits } from './stored-edits.ts';

/**
 * Answers a replay of a run that has ended. If there is something to run, it records the next revision, applies it to
 * `history`, and returns true.
 */
export function answerReplay(
  command: ReplayCommand,
  history: RunHistory,
  registry: Registry,
  recorder: Recorder,
  at: number,
): boolean {
  const { run, edit, params, freshKeys, version, rerunSteps = false } = command;
  const answer = (what?: Pick<AnswerEntry, 'refusal' | 'plan'>): void =>
    recorder.append({ type: 'answer', run, command: command.id, ...what });
  const cancelled = !command.resumes && cancelledRefusal(history);
  if (cancelled) {
    answer({ refusal: cancelled });
    return false;
  }
  const misfit = misfitOf(history, registry, history.revision + 1);
  if (misfit) {
    answer({
      refusal: `Run ${history.id} does not fit this worker's code: ${misfit} there. Give the new node a new name, or replay on the old version.`,
    });
    return false;
  }
  const replayedSince = new Set(
    history.replays.slice(command.seenRevision - 1).flatMap((replay) => numbersIn(replay.letters)),
  );
  const letters = numbersIn(command.letters).filter(
    (number) => history.letters.stateOf(number) === 'open' && !replayedSince.has(number),
  );
  const inputs = new Map(edit && letters[0] !== undefined ? [[letters[0], edit[0]]] : command.edits);
  const badEdit = misfitAmong(inputs, new Set(letters), history, registry);
  if (badEdit) {
    answer({ refusal: `${badEdit}. Nothing was run.` });
    return false;
  }
  // Unless another has resumed it since.
  const hasWork = command.resumes ? history.revision === command.seenRevision : letters.length > 0;
  const plan = hasWork ? planReplay(history, registry, { letters, edited: [...inputs.keys()], rerunSteps }) : [];
  const refusal = command.dryRun ? undefined : refusalIn(history.id, plan);
  answer(command.dryRun ? { plan } : { refusal });
  if (command.dryRun || refusal || !hasWork) return false;
  const revision: RevisionEntry = {
    type: 'revision',
    run,
    at,
    letters: rangesOf(letters),
    ...(command.resumes ? editsLeftIn(history) : storeEdits(command, inputs, history, recorder)),
    params,
    freshKeys,
    version,
  };
  recorder.append(revision);
  history.apply(revision);
  return true;
}

/** Why one of the new inputs cannot be given to its letter; undefined if all can. */
function misfitAmong(
  inputs: ReadonlyMap<number, unknown>,
  replayed: ReadonlySet<number>,
  history: RunHistory,
  registry: Registry,
): string | undefined {
  for (const [letter, input] of inputs) {
    const misfit = replayed.has(letter)
      ? misfitOfEdit(history, registry, letter, input)
      : 'it has been replayed or discarded already, so its edit would be lost. Leave it out';
    if (misfit) return `Letter ${letterIdOf(history.id, letter)}: ${misfit}`;
  }
  return undefined;
}

/** Why the plan must not be carried out; undefined if it may be. */
export function refusalIn(runId: string, plan: readonly PlannedWork[]): string | undefined {
  const paths = plan.filter((work) => work.action === 'refuse').map((work) => work.path);
  if (paths.length === 0) return undefined;
  return (
    `Replaying run ${runId} would run ${paths.join(', ')} again, which had succeeded and may have side effects. Nothing was run. ` +
    "Set onReplay: 'rerun' or 'skip' on a step, give a renamed node its old name, or replay with rerunSteps (--rerun-steps)." +
    (paths.some((path) => path.includes('/*/'))
      ? " In a partition that is cut again, 'skip' has no result to keep."
      : '')
  );
}

/** Why a run that was stopped takes no replay. Cancelling a replay stops only that replay, so it bars no other. */
export function cancelledRefusal({ id, status, revision }: RunHistory): string | undefined {
  if (status === 'paused') return `Run ${id} is paused, so it cannot be replayed. Resume it first.`;
  if (status !== 'cancelled' || revision > 1) return undefined;
  return `Run ${id} was cancelled, so it cannot be replayed. Resume it first, or discard its letters.`;
}

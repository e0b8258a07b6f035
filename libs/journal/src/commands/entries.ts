import { cancelledEntry } from '@spillway/actors';
import { rangesOf, type Failure } from '@spillway/base';
import { isFinalState, packFailedRows } from '@spillway/history';
import type { ActorEntry, Entry, RunHistory, RunStatus } from '@spillway/history';
import type { PlainCommand } from './commands.ts';

/** The entries that carry out a command on a run that nobody is supervising. */
export function entriesFor(
  command: PlainCommand,
  history: RunHistory,
  { status, worker, at }: { status: RunStatus; worker: string; at: number },
): Entry[] {
  const answer: Entry = { type: 'answer', run: command.run, command: command.id };
  if (command.type === 'discard')
    return [{ type: 'letterState', run: command.run, numbers: command.letters, state: 'discarded' }, answer];
  if (isFinalState(status)) return [answer];
  if (command.type !== 'cancel') {
    if ((command.type === 'pause') === (status === 'paused')) return [answer];
    const state = command.type === 'pause' ? 'paused' : 'pending';
    return [{ type: 'actor', run: command.run, path: history.pipeline, kind: 'run', state, at }, answer];
  }
  const cancelled = cancelledEntry(command.run, { path: history.pipeline, attempt: 1, worker, at });
  const early = earlyLetters(history);
  const closed: Entry[] =
    early.length > 0 ? [{ type: 'letterState', run: command.run, numbers: rangesOf(early), state: 'abandoned' }] : [];
  // A replay that has healed all its letters needs another, or nothing could resume it.
  const needsLetter = history.revision > 1 && history.openLetters === early.length;
  return [...closed, ...(needsLetter ? withLetter(cancelled, history) : [cancelled]), answer];
}

/** The open letters of the nodes that have had only the first rows of their input. A replay tries those rows afresh. */
function earlyLetters({ actors, letters, revision }: RunHistory): number[] {
  return [...actors.values()]
    .filter(({ state, detail }) => !isFinalState(state) && detail.earlyIn?.includes(revision))
    .flatMap(({ path }) => letters.openInside(path))
    .sort((a, b) => a - b);
}

function withLetter(cancelled: ActorEntry, { letters, lastDatum, submitted }: RunHistory): Entry[] {
  const { run, path, at } = cancelled;
  const failure = cancelled.failure as Failure;
  const { kind, code, message } = failure;
  const [id, letter] = [lastDatum + 1, letters.nextNumber];
  const { rows, sharedContent: content } = packFailedRows([
    { input: undefined, failures: [failure], letter: undefined },
  ]);
  return [
    { type: 'datum', run, id, rows, content },
    {
      type: 'letters',
      run,
      path,
      numbers: rangesOf([letter]),
      at,
      cause: { kind, code, message },
      troubles: id,
      input: submitted?.input,
    },
    { ...cancelled, letter },
  ];
}

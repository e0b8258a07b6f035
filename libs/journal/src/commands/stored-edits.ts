import type { Recorder } from '@spillway/actors';
import { rangesOf } from '@spillway/base';
import type { RevisionEntry, RunHistory } from '@spillway/history';
import { editOf, toForm, valueOf, type Value, type ValueRef } from '@spillway/values';
import type { ReplayCommand } from './commands.ts';

type StoredEdits = Pick<RevisionEntry, 'edit' | 'edits' | 'editedRows'>;

/** Records the inputs that a replay gives, by letter in rising order, and returns what its revision says of them. */
export function storeEdits(
  { run, edit }: ReplayCommand,
  inputs: ReadonlyMap<number, unknown>,
  history: RunHistory,
  recorder: Recorder,
): StoredEdits {
  const refOf = (value: Value): ValueRef =>
    toForm(value, (datum) => (recorder.keep(run, history.adopt(datum)), datum.id));
  const wholes: [number, ValueRef][] = [];
  const rows = new Map<number, unknown>();
  for (const [letter, input] of inputs) {
    const { path = '', input: original } = history.letters.entryOf(letter) ?? {};
    if (!edit && history.actors.get(path)?.kind === 'chunk') rows.set(letter, input);
    else wholes.push([letter, refOf(editOf(original === undefined ? undefined : history.value(original), input))]);
  }
  if (edit) return { edit: wholes[0]?.[1] };
  return {
    edits: wholes.length > 0 ? wholes : undefined,
    editedRows:
      rows.size > 0 ? { letters: rangesOf(rows.keys()), rows: refOf(valueOf([...rows.values()])) } : undefined,
  };
}

/** The edits of a replay that was cancelled, for the revision that goes on with it. */
export function editsLeftIn({ status, replay }: RunHistory): StoredEdits {
  if (status !== 'cancelled' || !replay) return {};
  const { letters, edit, edits, editedRows } = replay;
  return { edits: edit === undefined ? edits : [[letters[0] as number, edit]], editedRows };
}

import type { Registry } from '@spillway/graph';
import { numbersIn } from '@spillway/base';
import type { RunHistory } from '@spillway/history';
import { rulesOf } from '../nodes/index.ts';
import { nodeAt } from './node-at.ts';

/** Why `edit` cannot stand for the input of that letter; undefined if it can. A chunk's rows have fixed places. */
export function misfitOfEdit(
  history: RunHistory,
  registry: Registry,
  letter: number,
  edit: unknown,
): string | undefined {
  const entry = history.letters.entryOf(letter);
  const chunk = history.actors.get(entry?.path ?? '');
  if (!entry || chunk?.kind !== 'chunk' || chunk.detail.letter !== letter) return undefined;
  const raised = chunk.commits.findLast(({ fate, failure }) => fate === 'raised' && failure?.at === entry.at);
  if (!raised) return `${chunk.path} failed as a whole, not at one row, so its input cannot be edited`;
  const node = nodeAt(history, registry, chunk.path);
  const isBatched = node && rulesOf(node.kind).units?.isBatched(node);
  const count = numbersIn(raised.rows).length;
  if (!isBatched || (Array.isArray(edit) && edit.length === count)) return undefined;
  return `${chunk.path} failed on a batch of ${count}, so its edited input must be an array of ${count}`;
}

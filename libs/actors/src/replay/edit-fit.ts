import type { Node, Registry } from '@spillway/graph';
import { numbersIn } from '@spillway/base';
import { lastName, parentPath, pathsDownTo, type RunHistory } from '@spillway/history';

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
  const node = nodeAt(history, registry, parentPath(chunk.path));
  const isBatched = node?.kind === 'mapBatches' || (node?.kind === 'join' && typeof node.handler === 'object');
  const count = numbersIn(raised.rows).length;
  if (!isBatched || (Array.isArray(edit) && edit.length === count)) return undefined;
  return `${chunk.path} failed on a batch of ${count}, so its edited input must be an array of ${count}`;
}

function nodeAt(history: RunHistory, registry: Registry, path: string): Node | undefined {
  let [pipeline, key] = [history.pipeline, history.pipeline];
  for (const inner of pathsDownTo(path)) {
    const name = lastName(inner);
    if (inner === history.pipeline || /^\d+$/.test(name)) continue;
    const callee = history.actors.get(parentPath(inner))?.detail.callee;
    [pipeline, key] = [callee ?? pipeline, `${callee ?? key}/${name}`];
  }
  return registry.find(pipeline)?.nodes.get(key);
}

import type { Edge } from '@spillway/graph';
import type { ActorHistory, Finish } from '@spillway/history';
import { digest } from '@spillway/values';
import type { Reading } from '../rules/forecast.ts';

/**
 * Whether what a node gives has changed after the revision `since`. A revision that fails stops short, so a reader that
 * finished before it may never have seen the change.
 */
export function hasChanged(past: ActorHistory | undefined, edge: Edge, reading: Reading, since: number): boolean {
  if (!past?.finished || past.finished.revision <= since) return false;
  const seen = past.superseded?.findLast((finish) => finish.revision <= since);
  return !seen || digest(partOf(seen, edge, reading)) !== digest(partOf(past.finished, edge, reading));
}

function partOf({ value, losses = [], failed }: Finish, { port }: Edge, reading: Reading): unknown {
  if (reading === 'losses') {
    return [failed?.letters, losses.map(({ path, kind, count, letters }) => [path, kind, count, letters])];
  }
  const hasPorts = port !== undefined && typeof value === 'object' && 'fields' in value;
  return hasPorts ? value.fields.find(([name]) => name === port) : value;
}

/** What the times of handlers' calls show. */
import type { ActorView } from 'spillway';
import { leaseMs } from '../../simulation/world.ts';
import { rowKinds, type NodeSpec } from '../graph-spec.ts';
import type { TimedCall } from './virtual-cluster.ts';

/** An executor reports the rows that are done at least once a second. The rest is for the network and the disk. */
const committedWithinMs = 1200;

/** Whether the node's finished rows are kept when it stops. */
function keepsRows({ kind }: NodeSpec): boolean {
  return [...rowKinds, 'join', 'vectorJoin', 'partition'].includes(kind);
}

/** The path of the body that the call's node is in. */
function bodyOf({ path, node }: TimedCall): string {
  return path.slice(0, path.lastIndexOf(`/${node.name}`));
}

/** Whether some node was called while the one that it reads still had a call to finish. */
export function hasOverlap(calls: readonly TimedCall[]): boolean {
  const lastEnd = new Map<string, number>();
  for (const call of calls) {
    const key = `${call.revision} ${bodyOf(call)} ${call.node.name}`;
    if (call.hasAnswered) lastEnd.set(key, Math.max(lastEnd.get(key) ?? 0, call.endedAt ?? 0));
  }
  return calls.some(
    (call) => call.startedAt < (lastEnd.get(`${call.revision} ${bodyOf(call)} ${call.node.from[0]}`) ?? 0),
  );
}

/** The nodes that had more calls at once than their `concurrency`. */
export function overcrowded(calls: readonly TimedCall[]): string[] {
  const found = calls.flatMap(({ node, startedAt }) => {
    const running = calls.filter(
      (other) => other.node === node && other.startedAt <= startedAt && (other.endedAt ?? Infinity) > startedAt,
    );
    return running.length > (node.concurrency ?? Infinity) ? [`${node.name}: ${running.length} at once`] : [];
  });
  return [...new Set(found)];
}

/** When work was cut short, in the revision that `actors` show. */
export function stopsAmong(actors: readonly ActorView[]): number[] {
  return actors.flatMap(({ kind, state, endedAt }) =>
    ['cancelled', 'abandoned'].includes(state) || (kind === 'chunk' && state === 'failed') ? (endedAt ?? []) : [],
  );
}

/** The successful calls of row-wise nodes, less those that may not have been committed by one of the `stops`. */
export function committed(calls: readonly TimedCall[], stops: readonly number[]): TimedCall[] {
  return calls.filter(
    ({ node, succeeds, hasAnswered, startedAt, endedAt = Infinity }) =>
      keepsRows(node) &&
      succeeds &&
      hasAnswered &&
      !stops.some((at) => at > startedAt - leaseMs && at < endedAt + committedWithinMs),
  );
}

/** The calls that were made again, with the same idempotency key, after they had been committed. */
export function repeated(calls: readonly TimedCall[], stops: readonly number[]): string[] {
  const last = new Map(calls.map((call) => [call.key, call]));
  return committed(calls, stops)
    .filter((call) => last.get(call.key) !== call)
    .map(({ path, given, revision }) => `${path} ${JSON.stringify(given)} of revision ${revision}`);
}

/** How many of the calls each node made for each row or key. */
export function countByRow(calls: readonly TimedCall[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { node, given } of calls) {
    for (const row of given) {
      const key = `${node.name} ${JSON.stringify(row)}`;
      counts.set(key, (counts.get(key) ?? 0) + 1);
    }
  }
  return counts;
}

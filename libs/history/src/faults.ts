import type { FailureKind } from '@spillway/base';

/** A failure or a delay that one run rehearses. */
export interface Fault {
  /** A node, or one partition or round of it. It applies to every handler call at or inside that path. */
  readonly path: string;
  /** The calls fail with this kind, and the handler is not called. */
  readonly fail?: FailureKind | undefined;
  /** The calls take this much longer, which counts against their timeout. */
  readonly slowMs?: number | undefined;
  /** Only this many attempts of each unit are affected. Default: all. */
  readonly times?: number | undefined;
}

/** Whether `path` is at or inside `wanted`, which may leave out the numbers of partitions, chunks and rounds. */
export function isReachedBy(path: string, wanted: string): boolean {
  const names = wanted.split('/');
  let matched = 0;
  for (const name of path.split('/')) {
    if (name === names[matched]) matched++;
    else if (!/^\d+$/.test(name)) break;
    if (matched === names.length) return true;
  }
  return false;
}

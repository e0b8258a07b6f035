import type { Flow, Ref } from '@spillway/graph';
import type { Block, Rows, Work } from './block.ts';

/** Adds the work of a block to a flow, and gives the ref of `result`. `works` is all of it, inner blocks included. */
export function build(
  flow: Flow,
  block: Block,
  result: Work,
  works: readonly Work[],
  given: ReadonlyMap<Work, Ref>,
): Rows {
  const refs = new Map(given);
  const ref = (work: Work): Rows => refs.get(work) as Rows;
  const feedsUnion = new Set(works.flatMap((work) => (work.kind === 'union' ? work.reads : [])));
  for (const work of feedsUnion) for (const source of work.reads) feedsUnion.add(source);

  function inside({ entries }: Block, inner: Flow): void {
    for (const entry of entries) {
      if ('variable' in entry) {
        inner.set(entry.variable, entry.value);
        continue;
      }
      // Waiting for a node is a path from it, which would change whether a union takes its failure. Waiting for its losses is not.
      const after = entry.after.map((work) =>
        feedsUnion.has(work) || feedsUnion.has(entry) ? inner.losses(ref(work)) : ref(work),
      );
      refs.set(
        entry,
        entry.add({ flow: inner, name: entry.name, options: { origin: entry.origin, after }, ref, inside }),
      );
    }
  }

  inside(block, flow);
  return ref(result);
}

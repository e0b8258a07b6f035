import { ctesOf, isQuery, ownPartsOf, partsOf, sourcesOf, type Tree } from './tree.ts';

/**
 * The parts of a SELECT that rows are tested against, as by NOT IN or EXCEPT, and the CTEs that those read. A union there
 * may not lose a branch: fewer rows would let more through.
 */
export function testedIn(root: Tree): Set<Tree> {
  const parts = partsOf(root);
  const ctes = new Map(parts.flatMap(ctesOf).map(({ key, value }) => [key, value.query_node]));
  const tested = new Set<Tree>();
  const add = (tree: Tree | undefined): void => {
    if (tree && !tested.has(tree)) for (const part of partsOf(tree)) tested.add(part);
  };
  for (const query of parts.filter(isQuery)) {
    const feeding = [
      query,
      ...sourcesOf(query.from_table).map((source) => source.subquery?.node),
      ...ctesOf(query).map(({ value }) => value.query_node),
      ...(query.setop_type === 'UNION' ? (query.children ?? []) : []),
    ];
    for (const part of ownPartsOf(query)) {
      if (isQuery(part) && !feeding.includes(part)) add(part);
      if (part.join_type === 'ANTI') add(part.right);
    }
  }
  // A Set also visits what is added while it is walked.
  for (const part of tested) add(ctes.get(part.table_name ?? ''));
  return tested;
}

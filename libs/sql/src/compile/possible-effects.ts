import { callIn, leavesOf } from '../syntax/statements.ts';
import { fold } from '../tables/names.ts';
import type { Callee, Catalog } from './catalog.ts';
import { Effects } from './ordering.ts';

/** All that a call of any of `callees` might read or write. It goes by their text, since they may not be compiled yet. */
export function possibleEffects(callees: Iterable<Callee>, catalog: Catalog): Effects {
  const effects = new Effects();
  for (const external of catalog.externals.values()) effects.read(external);
  const reached = new Set(callees);
  for (const callee of reached) {
    for (const leaf of callee.kind === 'sql' ? callee.routine.body.flatMap(leavesOf) : []) {
      const written = leaf.kind === 'insert' && catalog.externals.get(fold(leaf.table.text));
      if (written) effects.write(written);
      const call = callIn(leaf);
      if (!call || call.isAsync) continue;
      for (const next of call.callee.kind === 'name' ? [catalog.callee(call.callee)] : catalog.all) reached.add(next);
    }
  }
  return effects;
}

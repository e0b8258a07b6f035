import type { Flow, Ref } from '@spillway/graph';
import { errorAt } from '../syntax/location.ts';
import { alwaysReturns, leavesOf, type If, type Statement, type Word } from '../syntax/statements.ts';
import { align, combined } from '../tables/align.ts';
import { describe, untyped, type Columns } from '../tables/columns.ts';
import { fold } from '../tables/names.ts';
import { rowsIn } from '../tables/rows.ts';
import { Block, type Work } from './block.ts';
import { planCondition, planTime } from './conditions.ts';
import type { Cached, StatementBuilder } from './statement-builder.ts';

/** Plans one side in its own block. Undefined is no rows, which fit any columns. */
export type PlanSide = (statement: Statement | undefined, block: Block) => Promise<Cached | undefined>;

const deepest = 40;

/** Whether what follows the IF depends on the side that it took, and so must be planned on each side. */
export function reachesOn(choice: If): boolean {
  return leavesOf(choice).some(({ kind }) => kind === 'return' || kind === 'set');
}

/** The table that an IF assigns, if any. Throws a located error unless its sides do the same kind of thing. */
export function assignedBy(choice: If): Word | undefined {
  const aimOf = (leaf: Statement): string =>
    leaf.kind === 'cache' ? `assigns ${leaf.table.text}` : leaf.kind === 'return' ? 'returns' : 'assigns no table';
  const [first, ...others] = leavesOf(choice) as [Statement, ...Statement[]];
  const odd = others.find((leaf) => fold(aimOf(leaf)) !== fold(aimOf(first)));
  if (odd)
    throw errorAt(
      odd.location,
      `This side ${aimOf(odd)}, but the other ${aimOf(first)}. Assign the same table on both, or RETURN on both.`,
    );
  if (choice.isTimed && !choice.otherwise) throw errorAt(choice.location, 'IF TIMEIN has no fallback. Add ELSE (…).');
  if (choice.isTimed && reachesOn(choice) && !alwaysReturns(choice)) {
    throw errorAt(choice.location, 'A side of IF TIMEIN cannot SET, or RETURN only sometimes. Move that out of it.');
  }
  return first.kind === 'cache' ? first.table : undefined;
}

export function emptyTable(builder: StatementBuilder): Work {
  return builder.step([], () => []);
}

/** Adds a `when` or a `timein`, whose value is that of the side that it takes. */
export async function planChoice(builder: StatementBuilder, choice: If, planSide: PlanSide): Promise<Cached> {
  if (builder.block.depth >= deepest)
    throw errorAt(
      choice.location,
      `Over ${deepest} IFs enclose this one or may return before it. Move some to a function.`,
    );
  const time = choice.isTimed ? await planTime(builder.helper('time'), choice.condition) : undefined;
  const conditions = time?.reads ?? [await planCondition(builder.helper('condition'), choice.condition)];
  const names = new Set<string>();
  const blocks = [new Block(builder.block, names), new Block(builder.block, names)] as const;
  const given = [await planSide(choice.then, blocks[0]), await planSide(choice.otherwise, blocks[1])];
  const columns = sharedColumns(choice, given);

  const results = blocks.map((block, at) => {
    const side = given[at];
    const inner = builder.named(builder.name, block);
    if (!side) return emptyTable(inner.helper('empty'));
    const isAsNamed = side.columns?.every(({ name }) => columns?.some((shared) => shared.name === name));
    if (isAsNamed || !columns) return side.work;
    const wanted = side.columns ? columns : (given[1 - at]?.columns ?? columns);
    const what = `The ${at === 0 ? 'THEN' : 'ELSE'} side`;
    return inner.helper('check').step([side.work], ([rows]) => align(rowsIn(rows, what), wanted, 'names', what));
  });
  const imports = [...results, ...blocks.flatMap(({ works }) => works.flatMap(({ reads }) => reads))];
  const work = builder.add({
    kind: 'container',
    reads: [...conditions, ...imports.filter(({ block }) => block.depth <= builder.block.depth)],
    add({ flow, name, options, ref, inside }) {
      const side = (at: 0 | 1) => (inner: Flow) => (inside(blocks[at], inner), ref(results[at] as Work));
      if (time) return flow.timein(name, time.ms(ref), { ...options, primary: side(0), fallback: side(1) });
      return flow.when(name, ref(conditions[0] as Work) as Ref as Ref<boolean>, {
        ...options,
        ifTrue: side(0),
        ifFalse: side(1),
      });
    },
  });
  return { work, columns };
}

function sharedColumns({ then, otherwise }: If, [first, second]: (Cached | undefined)[]): Columns {
  if (!first || !second) return (first ?? second)?.columns;
  if (!first.columns || !second.columns) {
    const known = first.columns ?? second.columns;
    return known && untyped(known);
  }
  const both = combined(first.columns, second.columns, 'names');
  if (both) return both;
  const [here, there] = otherwise ? [second.columns, first.columns] : [first.columns, second.columns];
  const problem = `This side gives ${describe(here)}, but the other way gives ${describe(there)}. SELECT the same columns for both.`;
  throw errorAt((otherwise ?? then).location, problem);
}

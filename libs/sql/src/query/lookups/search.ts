import type { Context } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import type { StatementBuilder } from '../../compile/statement-builder.ts';
import { closing, storedRows } from '../../connectors/external.ts';
import { errorAt } from '../../syntax/location.ts';
import type { Row } from '../../tables/rows.ts';
import { amountOf } from '../amount.ts';
import { joined, type Matched } from './matches.ts';
import { planSearchFilter, type Probe } from './search-filter.ts';
import type { Selection } from '../selection.ts';
import type { Tree } from '../tree.ts';
import type { Search } from './search-shape.ts';

/** The most rows that a search is widened to. Vector stores refuse much more. */
const widest = 16_384;
const growth = 4;

/** Adds the node that finds, for each left row, the nearest rows that pass the WHERE. */
export async function planSearch(
  builder: StatementBuilder,
  selection: Selection,
  query: Tree,
  search: Search,
): Promise<void> {
  const { external, left, join, type, limit } = search;
  const k = amountOf(limit);
  if (k === undefined || k === 0) {
    throw errorAt(
      selection.locationOf(limit),
      "The LIMIT of a search must be 1 or more. Write a whole number, or get('name').",
    );
  }
  builder.effects.read(external);
  const filter = await planSearchFilter(builder.helper(`filter for ${external.name}`), selection, query, search);

  const nearest = async (vector: unknown, most: number, ctx: Context): Promise<Row[]> =>
    storedRows(external, await external.table.search?.(Array.from(vector as number[]), most, ctx), true);

  async function find(given: unknown, most: number, ctx: Context): Promise<Row[]> {
    if (!filter) return nearest(given, most, ctx);
    const probe = given as Probe;
    for (let asked = most; ; asked = Math.min(asked * growth, widest)) {
      const found = await nearest(probe.left.vector, asked, ctx);
      const passed = await filter.apply(probe, found, ctx);
      if (passed.length >= most || found.length < asked) return passed;
      if (asked < widest) continue;
      const problem = `Only ${passed.length} of the ${asked} nearest rows of ${external.name} pass the WHERE, and the LIMIT is ${most}.`;
      throw new PipelineError(`${problem} Loosen the WHERE, or filter in the table's search.`, {
        kind: 'logic',
        code: 'SEARCH_TOO_WIDE',
      });
    }
  }

  // A left row's matches travel as one, since the node copies the row, and its probe, for each match.
  const handler = closing(external, async (given: unknown, most: number, ctx: Context) => {
    const rows = (await find(given, most, ctx)).slice(0, most);
    return rows.length > 0 ? [rows] : [];
  });
  const [probes, on] = filter ? [filter.probes, 'probe'] : [left.work, 'vector'];
  const work = builder.helper(`search ${external.name}`).add({
    reads: [probes],
    add: ({ flow, name, options, ref }) =>
      flow.vectorJoin(name, ref(probes), handler, { ...options, on, as: 'matches', type, k }),
  });
  const matchedIn = (rows: Row[]): Matched[] => rows.map((row) => [row, (row.matches as Row[] | null) ?? [{}]]);
  query.from_table = joined(selection, work, left.parts, join.right as Tree, matchedIn);
}

import { addTo } from '@spillway/base';
import { digest } from '@spillway/values';
import type { Work } from '../../compile/block.ts';
import type { AnyHandler } from '../../compile/catalog.ts';
import type { StatementBuilder } from '../../compile/statement-builder.ts';
import type { Row } from '../../tables/rows.ts';

export interface Mapping {
  readonly handler: AnyHandler;
  readonly on: string;
  readonly as: string;
}

export function mapAll(builder: StatementBuilder, rows: Work, { handler, on, as }: Mapping): Work {
  return builder.add({
    reads: [rows],
    add: ({ flow, name, options, ref }) => flow.map(name, ref(rows), handler, { ...options, on, as }),
  });
}

/** Maps the rows that have the field `on`, and leaves the others in their places. A row that the map holds out is gone. */
export function mapSome(builder: StatementBuilder, rows: Work, mapping: Mapping): Work {
  const { on, as } = mapping;
  const chosen = builder
    .helper('rows')
    .step([rows], ([all]) => (all as Row[]).flatMap((row) => (on in row ? { [on]: row[on] } : [])));
  return builder.helper('results').step([rows, mapAll(builder, chosen, mapping)], ([all, mapped]) => {
    // By argument, not by number: a replay knows a row by its content, and healed rows would shift the numbers.
    const results = new Map<string, Row[]>();
    for (const row of (mapped as Row[]).toReversed()) addTo(results, digest(row[on]), row);
    return (all as Row[]).flatMap((row) => {
      if (!(on in row)) return row;
      const result = results.get(digest(row[on]))?.pop();
      return result ? { ...row, [as]: result[as] } : [];
    });
  });
}

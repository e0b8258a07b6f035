// What a node's columns hold. A letter cannot tell by itself: its value is often null, or of the wrong type.
import { addTo } from '@spillway/base';
import { rowsIn, tablesIn, type DataType } from '@spillway/values';
import type { RowStream } from 'spillway';
import { toJson, type ColumnType } from 'spillway/connectors';
import { looksTyped } from './cell-text.ts';
import { headerFor, partTaker } from './layout.ts';

export type Kind = 'text' | 'number' | 'bigint' | 'boolean' | 'date' | 'json';

export function kindOf(value: unknown): Kind | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value === 'object') return value instanceof Date ? 'date' : 'json';
  return typeof value === 'string' ? 'text' : (typeof value as Kind);
}

/** A text with its numbers and words made alike: `9/9/9` for a date. */
export function shapeOf(text: string): string {
  return text.replace(/\p{L}+/gu, 'a').replace(/\d+/g, '9');
}

export interface NodeColumn {
  /** That of its field; undefined if it stands for whole inputs. */
  readonly name: string | undefined;
  /** Those of its values, the most common first. There are none if nothing is known. */
  readonly kinds: readonly Kind[];
  /** The type that it has in a table, which an edit must fit. */
  readonly type?: DataType | undefined;
  /** One of its nested values. */
  readonly example?: unknown;
  /** Of its texts that look like numbers or dates. */
  readonly shapes: ReadonlySet<string>;
  /** The length of its longest text like 00501; 0 if it has none. */
  readonly paddedTo: number;
}

/** The columns by header. The rows that did not fail decide their kinds, and where those have only nulls, the `failed` ones. */
export async function columnsOfNode(
  nodeRows: RowStream | undefined,
  failed: readonly unknown[],
): Promise<Map<string, NodeColumn>> {
  const types = new Map<string, DataType>();
  const others: unknown[] = [];
  const known = new Set(nodeRows && failed.map((input) => toJson(input)));
  for await (const table of (nodeRows && tablesIn(nodeRows)) ?? []) {
    for (const { name, type } of table.columns) if (type && type.kind !== 'json') types.set(headerFor(name), type);
    for (const row of rowsIn(table)) if (!known.has(toJson(row))) others.push(row);
  }
  const names = new Map<string, string | undefined>();
  const partsOf = partTaker();
  const valuesIn = (inputs: readonly unknown[]): Map<string, unknown[]> => {
    const byHeader = new Map<string, unknown[]>();
    for (const input of inputs) {
      for (const [header, { name, value }] of partsOf(input)) {
        names.set(header, name);
        if (kindOf(value)) addTo(byHeader, header, value);
      }
    }
    return byHeader;
  };
  const [good, bad] = [valuesIn(others), valuesIn(failed)];
  return new Map(
    [...names].map(([header, name]) => [header, columnOf(name, types.get(header), good.get(header), bad.get(header))]),
  );
}

function columnOf(
  name: string | undefined,
  type: DataType | undefined,
  good: readonly unknown[] = [],
  bad: readonly unknown[] = [],
): NodeColumn {
  const values = good.length > 0 ? good : bad;
  const byKind = new Map<Kind, unknown[]>();
  for (const value of values) addTo(byKind, kindOf(value) as Kind, value);
  const kinds = [...byKind].sort(([, a], [, b]) => b.length - a.length).map(([kind]) => kind);
  const texts = [...good, ...bad].filter((value): value is string => typeof value === 'string' && looksTyped(value));
  const typed = type && kindOfType(type);
  return {
    name,
    // A table gives its integers as numbers or BigInts, and its decimals as numbers or text, by their size.
    kinds: typed && (typed === 'number' || kinds.length === 0) ? [typed] : kinds,
    type,
    example: byKind.get('json')?.[0] ?? (type?.kind === 'bytes' ? new Uint8Array() : undefined),
    shapes: new Set(texts.map(shapeOf)),
    paddedTo: texts.reduce((most, text) => (/^0\d+$/.test(text) ? Math.max(most, text.length) : most), 0),
  };
}

function kindOfType({ kind }: DataType): Kind {
  if (/^(u?int\d|float|decimal)/.test(kind)) return 'number';
  if (kind === 'date' || kind === 'timestamp') return 'date';
  if (kind === 'boolean') return kind;
  return ['list', 'map', 'struct', 'bytes', 'json'].includes(kind) ? 'json' : 'text';
}

/** The column with the type that `--columns` gives it, in place of its own. */
export function declaredColumn(name: string | undefined, declared: ColumnType, own?: NodeColumn): NodeColumn {
  const kind = declared === 'integer' ? 'number' : declared === 'timestamp' ? 'date' : declared;
  const type = declared === 'integer' ? ({ kind: 'decimal', precision: 38, scale: 0 } as const) : undefined;
  return { name, kinds: [kind], type, shapes: own?.shapes ?? new Set(), paddedTo: own?.paddedTo ?? 0 };
}

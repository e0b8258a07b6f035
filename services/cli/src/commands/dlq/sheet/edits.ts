import { isDeepStrictEqual } from 'node:util';
import { addTo } from '@spillway/base';
import { quoted } from '@spillway/connectors/csv';
import { withField } from '@spillway/values';
import type { DeadLetters } from 'spillway';
import { cellFor } from './cell-text.ts';
import { hasColumns, headerFor, idHeader, partTaker, wholeHeader, type Part } from './layout.ts';
import { matchRows, type MatchedRow } from './matched-rows.ts';
import { columnsOfNode, declaredColumn, type NodeColumn } from './node-columns.ts';
import { Problems } from './problems.ts';
import { isUntouched, readCell } from './read-cell.ts';
import type { Sheet } from './read-sheet.ts';
import { matchColumns, type SheetColumn } from './sheet-columns.ts';

export interface SheetOptions {
  readonly run?: string;
  /** What to do with a cell that a spreadsheet may have rewritten. Without it, such a cell is a problem. */
  readonly ambiguous?: 'keep' | 'take';
}

export interface CellChange {
  readonly line: number;
  readonly header: string;
  readonly from: unknown;
  readonly to: unknown;
}

/** What a sheet asks for. */
export interface SheetEdits {
  /** The open letters that it has a row for, with their lines. */
  readonly lines: Map<string, number>;
  readonly inputs: Map<string, unknown>;
  readonly changes: CellChange[];
  /** The places of the ambiguous cells that `ambiguous` has settled. */
  readonly settled: Pick<CellChange, 'line' | 'header'>[];
  /** The lines of the letters that are closed, and ask for nothing new. */
  readonly closed: number[];
  readonly ignoredColumns: readonly string[];
}

type NodeColumns = ReadonlyMap<string, NodeColumn>;

/** Rejects with a `UsageError` that names each row and cell that fits no letter or no type. */
export async function editsIn(sheet: Sheet, deadLetters: DeadLetters, options: SheetOptions): Promise<SheetEdits> {
  const problems = new Problems(sheet.name);
  const rows = await matchRows(sheet, deadLetters, options.run, problems);
  const edits = await new Comparison(sheet, options, problems).of(rows);
  problems.check();
  return edits;
}

/** Compares the rows of a sheet with their letters' inputs. */
class Comparison {
  private readonly partsOf = partTaker();
  private readonly changes: CellChange[] = [];
  private readonly settled: SheetEdits['settled'] = [];
  private columns: readonly SheetColumn[] = [];

  constructor(
    private readonly sheet: Sheet,
    private readonly options: SheetOptions,
    private readonly problems: Problems,
  ) {}

  async of(rows: readonly MatchedRow[]): Promise<SheetEdits> {
    const nodes = await this.nodeColumnsOf(rows);
    const exported = new Set<string>();
    for (const { input } of rows) for (const header of this.partsOf(input).keys()) exported.add(header);
    const allowed = new Set([...nodes.values()].flatMap((columns) => [...columns.keys()]));
    const { columns, ignored } = matchColumns(this.sheet, rows, exported, allowed, this.problems);
    this.columns = columns;

    const [lines, inputs, closed] = [new Map<string, number>(), new Map<string, unknown>(), [] as number[]];
    const muchChanged: MatchedRow[] = [];
    for (const row of rows) {
      const { id, line, state, healedWith } = row;
      const changes = this.changesIn(row, nodes.get(row.nodeRows ?? row.node) as NodeColumns);
      const input = changes.reduce(
        (own, { name, to }) => (name === undefined ? to : withField(own, name, to)),
        row.input,
      );
      if (state === 'open') {
        lines.set(id, line);
        if (changes.length > 0) inputs.set(id, input);
        if (changes.length > 1) muchChanged.push(row);
        for (const change of changes) this.changes.push(change);
      } else if (changes.length === 0 || (healedWith && isDeepStrictEqual(input, healedWith.input))) {
        closed.push(line);
      } else {
        const problem = `this letter has been ${state} since the export, so its edit would be lost. Delete the row.`;
        this.problems.add(line, changes[0]?.header, problem);
      }
    }
    this.checkNotShifted(muchChanged, rows);
    return { lines, inputs, closed, changes: this.changes, settled: this.settled, ignoredColumns: ignored };
  }

  /** By a node's rows in one run if it has them, and otherwise by the node. */
  private async nodeColumnsOf(rows: readonly MatchedRow[]): Promise<Map<unknown, NodeColumns>> {
    const groups = new Map<MatchedRow['nodeRows'] | string, unknown[]>();
    for (const { nodeRows, node, input } of rows) addTo(groups, nodeRows ?? node, input);
    const nodes = new Map<unknown, NodeColumns>();
    for (const [key, inputs] of groups) {
      const columns = await columnsOfNode(typeof key === 'string' ? undefined : key, inputs);
      for (const [name, type] of Object.entries(this.sheet.options.columns ?? {})) {
        const isWhole = name === wholeHeader && columns.has(wholeHeader);
        const header = isWhole ? wholeHeader : headerFor(name);
        columns.set(header, declaredColumn(isWhole ? undefined : name, type, columns.get(header)));
      }
      nodes.set(key, columns);
    }
    return nodes;
  }

  private changesIn(row: MatchedRow, node: NodeColumns): (CellChange & Pick<Part, 'name'>)[] {
    const { line, cells, input } = row;
    const parts = this.partsOf(input);
    // Excel leaves out the empty cells at the end of some rows.
    const cut = this.columns.find(
      ({ header, position }) => position >= cells.length && cellFor(parts.get(header)?.value),
    );
    if (cut) {
      this.problems.add(line, cut.given, 'the row ends before this column. Add the missing cells, or delete the row.');
      return [];
    }
    return this.columns.flatMap((place) => {
      const { header, given, position } = place;
      const [cell = '', from] = [cells[position], parts.get(header)?.value];
      if (isUntouched(cell, from)) return [];
      const column = node.get(header);
      if (!column || hasColumns(input) === (column.name === undefined)) {
        this.problems.add(line, given, `the input of ${row.node} has no such column. Clear the cell.`);
        return [];
      }
      const { name } = column;
      return this.valuesFor(cell, from, line, place, column).map((to) => ({ line, header: given, name, from, to }));
    });
  }

  /** The cell's new value, or none. */
  private valuesFor(cell: string, original: unknown, line: number, place: SheetColumn, column: NodeColumn): unknown[] {
    const { given: header, spellings } = place;
    const changed = readCell(cell, original, { column, spellings, isUnicode: this.sheet.isUnicode });
    if (!changed) return [];
    const { reading, doubt } = changed;
    const { ambiguous } = this.options;
    if (doubt && !ambiguous) {
      const exported = `It was exported as ${quoted(cellFor(original))}`;
      this.problems.add(
        line,
        header,
        `${quoted(cell)} is ambiguous: it may be ${doubt.sign}. ${exported}. ${doubt.fix}.`,
      );
      this.problems.hasAmbiguous = true;
      return [];
    }
    if (doubt) this.settled.push({ line, header });
    if (doubt && ambiguous === 'keep') return [];
    if ('value' in reading) return [reading.value];
    this.problems.add(line, header, `${quoted(cell)} ${reading.misfit}.`);
    return [];
  }

  /** A sort of only some columns puts the cells of one letter beside the id of another. */
  private checkNotShifted(suspects: readonly MatchedRow[], rows: readonly MatchedRow[]): void {
    if (suspects.length === 0) return;
    const keyOf = (cellAt: (column: SheetColumn) => string): string => JSON.stringify(this.columns.map(cellAt));
    const owners = new Map<string, string>();
    for (const { id, input } of rows) {
      const parts = this.partsOf(input);
      owners.set(
        keyOf(({ header }) => cellFor(parts.get(header)?.value)),
        id,
      );
    }
    for (const { line, cells } of suspects) {
      const owner = owners.get(keyOf(({ position }) => cells[position] ?? ''));
      const fix = 'If the sheet was sorted without this column, undo that or export again.';
      if (owner) this.problems.add(line, idHeader, `the row has the input of another letter, ${owner}. ${fix}`);
    }
  }
}

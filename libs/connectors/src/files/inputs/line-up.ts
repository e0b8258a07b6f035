import {
  allColumnsOf,
  textVector,
  type DataType,
  type Vector,
  cellsOf,
  isoDate,
  isSameType,
  nullVector,
  rowsIn,
  setField,
  usualSpelling,
  type Column,
  type Table,
} from '@spillway/values';
import { UsageError } from '@spillway/base';
import { spellingsIn } from '../csv/spelled.ts';
import { isPlainObject } from '../plain.ts';
import { readTables } from '../readers.ts';
import { textsOf } from '../writing/typed-texts.ts';
import { commonType, widened } from './common-type.ts';
import { isJson, surveyAll, type Input, type Survey, type Target } from './survey.ts';

/** JSON with more keys than this has its data in them, and giving each row every key would take time beyond all bounds. */
const mostKeys = 2000;

/** The tables of one file after another, all with the same columns and types. A conflict is found before the first. */
export async function* lineUp(inputs: readonly Input[]): AsyncGenerator<Table> {
  const { surveys, targets } = await surveyAll(inputs);
  const names = new Set(targets.map(({ name }) => name));
  let last: Table | undefined;
  let hasRows = false;
  for (const survey of surveys) {
    const isAsWritten = isJson(survey.format) && targets.length > mostKeys;
    for await (const table of readTables(survey.file, survey.format, survey.options)) {
      const own = new Map(allColumnsOf(table).map((column) => [column.name, column]));
      if ([...own.keys()].some((name) => !names.has(name))) throw changed(survey);
      last = isAsWritten ? table : aligned(table, own, targets, survey);
      if (table.count === 0) continue;
      hasRows = true;
      yield last;
    }
  }
  if (last && !hasRows) yield last;
}

function changed({ file }: Survey): UsageError {
  return new UsageError(`${file.name}: the file changed while it was being read. Read it again.`);
}

function aligned(table: Table, own: ReadonlyMap<string, Column>, targets: readonly Target[], survey: Survey): Table {
  const { count } = table;
  // A key that other rows of the same file have is absent, as it is when that file is read alone.
  const hasGaps = targets.some(({ name }) => survey.columns.has(name) && !own.has(name));
  const rows = table.rows ?? (hasGaps ? rowsIn(table) : undefined);
  const lacked = targets.filter(({ name }) => !survey.columns.has(name));
  for (const row of rows ?? []) if (isPlainObject(row)) for (const { name } of lacked) setField(row, name, null);
  const columns = targets.map((target): Column => {
    const column = own.get(target.name);
    const seen = survey.columns.get(target.name);
    if (rows) return column ?? { name: target.name, type: target.type };
    if (!column) return nullColumn(target, count, survey);
    return seen?.type ? converted(table, column, target, survey) : column;
  });
  return { count, columns, rows };
}

function nullColumn(target: Target, count: number, { format }: Survey): Column {
  const { name, type } = target;
  if (!type) return { name, values: new Array<null>(count).fill(null) };
  // Rows that are gathered from several tables keep their spelling only if all of those have one.
  const isSpelled = (format === 'csv' || format === 'tsv') && type.kind !== 'text';
  return {
    ...target,
    vector: nullVector(type, count),
    spelling: isSpelled ? usualSpelling : undefined,
  };
}

function converted(table: Table, column: Column, target: Target, survey: Survey): Column {
  const { vector, type, values } = column;
  if (values) return { ...column, type: target.type };
  if (!vector || !type) return column;
  if (isSameType(type, target.type)) return { ...column, ...target };
  if (vector.count === 0 || vector.nulls?.includes(0) === false) {
    const nulls = nullColumn(target, table.count, survey);
    return nulls.vector && column.spelling ? { ...nulls, spelling: column.spelling } : nulls;
  }
  if (!target.type || !commonType(type, target.type)) throw changed(survey);
  const wider = widened(vector, type, target.type);
  if (wider) return { ...column, ...target, vector: wider, spelling: column.spelling && spelledOut(column) };
  // With no vector, an output's type comes from the values, which loses nothing.
  const cells = cellsOf(vector, type, target.isFine);
  return { ...target, values: cells.map((cell) => (target.isFine && cell instanceof Date ? isoDate(cell) : cell)) };
}

/** A rule starts from the usual text of the cell's type, and a wider type has another: `2.0` for 2. */
function spelledOut(column: Column): Vector | undefined {
  const { vector, type, isFine } = column;
  const usual = textsOf(vector as Vector, type as DataType, isFine);
  const spelledAt = spellingsIn(column, usual);
  const { count, nulls } = vector as Vector;
  return textVector(Array.from({ length: count }, (_, at) => spelledAt(at) ?? (nulls?.[at] ? null : usual(at))));
}

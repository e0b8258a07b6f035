import type { SourceLocation } from './location.ts';

/** A name or a text, without its quotes. */
export interface Word {
  readonly text: string;
  readonly location: SourceLocation;
}

export interface ColumnSyntax {
  readonly name: Word;
  /** `INT`, or `ARRAY<INT>`, as written. */
  readonly type: Word;
}

export interface Select {
  readonly kind: 'select';
  readonly location: SourceLocation;
  /** In DuckDB's spelling, with each token about where it is in the file. */
  readonly text: string;
}

export interface Variable {
  readonly kind: 'variable';
  readonly location: SourceLocation;
  readonly name: string;
  readonly fallback: string | undefined;
}

export interface Literal extends Word {
  readonly kind: 'literal';
}

export interface Named extends Word {
  readonly kind: 'name';
}

export interface Call {
  readonly kind: 'call';
  readonly location: SourceLocation;
  readonly callee: Named | Variable;
  readonly args: readonly (Named | Literal | Variable)[];
  readonly like: { readonly of: 'table' | 'function'; readonly name: Word } | undefined;
  readonly partition: { readonly table: Word; readonly size: Literal | Variable } | undefined;
  readonly isAsync: boolean;
}

export interface If {
  readonly kind: 'if';
  readonly location: SourceLocation;
  readonly isTimed: boolean;
  readonly condition: Select;
  readonly then: Statement;
  readonly otherwise: Statement | undefined;
}

export interface Insert {
  readonly kind: 'insert';
  readonly location: SourceLocation;
  readonly table: Word;
  readonly columns: readonly Word[] | undefined;
  readonly source: Select;
}

export type Statement =
  | Select
  | Call
  | If
  | Insert
  | { readonly kind: 'cache'; readonly location: SourceLocation; readonly table: Word; readonly source: Select | Call }
  | { readonly kind: 'assert'; readonly location: SourceLocation; readonly condition: Select }
  | { readonly kind: 'set'; readonly location: SourceLocation; readonly name: string; readonly value: Word }
  | { readonly kind: 'return'; readonly location: SourceLocation; readonly source: Named | Select | Call | undefined };

export interface Input {
  readonly kind: 'input';
  readonly location: SourceLocation;
  readonly name: Word;
  /** Its columns, or the table that it is like. */
  readonly shape: ColumnSyntax[] | Word;
}

interface Creation {
  readonly location: SourceLocation;
  readonly name: Word;
  /** What happens if there is one of that name already. */
  readonly onConflict: 'refuse' | 'replace' | 'keep';
}

export interface CreateFunction extends Creation {
  readonly kind: 'function';
}

export interface CreateApi extends Creation {
  readonly kind: 'api';
  readonly callee: Word;
}

export interface CreateTable extends Creation {
  readonly kind: 'table';
  readonly columns: readonly ColumnSyntax[];
  readonly primaryKey: Word | undefined;
  readonly options: readonly (readonly [name: Word, value: Word])[];
}

export interface Import {
  readonly kind: 'import';
  readonly location: SourceLocation;
  readonly path: Word;
}

export type Item = Statement | Input | CreateFunction | CreateApi | CreateTable | Import;

export function alwaysReturns(statement: Statement | undefined): boolean {
  if (statement?.kind !== 'if') return statement?.kind === 'return';
  return alwaysReturns(statement.then) && alwaysReturns(statement.otherwise);
}

/** The statements that it may come down to: itself, or those on each side of an IF. */
export function leavesOf(statement: Statement | undefined): Statement[] {
  if (statement?.kind !== 'if') return statement ? [statement] : [];
  return [...leavesOf(statement.then), ...leavesOf(statement.otherwise)];
}

export function callIn(leaf: Statement): Call | undefined {
  const source = leaf.kind === 'cache' || leaf.kind === 'return' ? leaf.source : leaf;
  return source?.kind === 'call' ? source : undefined;
}

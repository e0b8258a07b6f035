import { parse as parsePath } from 'node:path';
import { fold } from '../tables/names.ts';
import { parse } from './parser.ts';
import { errorAt, originOf, type SqlFile } from './location.ts';
import { alwaysReturns } from './statements.ts';
import type { CreateApi, CreateFunction, CreateTable, Import, Input, Item, Statement, Word } from './statements.ts';

/** A function, or the bare statements of a file. */
export interface Routine extends CreateFunction {
  readonly isScript: boolean;
  readonly inputs: Input[];
  readonly body: Statement[];
}

/** What some files define, by folded name. */
export interface Outline {
  readonly routines: Map<string, Routine>;
  readonly tables: Map<string, CreateTable>;
  readonly apis: Map<string, CreateApi>;
  readonly imports: Import[];
}

/** Parses files, and finds where each function ends. Throws a `DefinitionError` with the place. */
export function outlineOf(files: readonly SqlFile[]): Outline {
  const outline: Outline = { routines: new Map(), tables: new Map(), apis: new Map(), imports: [] };
  const scripts = files.flatMap((file) => addItems(outline, parse(file), file) ?? []);
  for (const script of scripts) {
    const isTaken = outline.routines.has(fold(script.name.text));
    const text = isTaken ? `${script.name.text} script` : script.name.text;
    define(outline.routines, { ...script, name: { ...script.name, text } });
  }
  return outline;
}

/** Returns the file's script, if it has one. */
function addItems(outline: Outline, items: readonly Item[], file: SqlFile): Routine | undefined {
  let script: Routine | undefined;
  let current: Routine | undefined;
  items.forEach((item, at) => {
    if (item.kind === 'function' || item.kind === 'api' || item.kind === 'table' || item.kind === 'import') {
      if (current) throw unfinished(current.name);
      if (item.kind === 'import') outline.imports.push(item);
      else if (item.kind === 'api') define(outline.apis, item);
      else if (item.kind === 'table') define(outline.tables, item);
      else define(outline.routines, (current = { ...item, isScript: false, inputs: [], body: [] }));
      return;
    }
    const before = items[at - 1];
    if (item.kind === 'return' && !item.source && before?.kind === 'if' && alwaysReturns(before)) return;
    const { location } = item;
    const name = { text: parsePath(file.name).name, location };
    const routine =
      current ??
      (script ??= { kind: 'function', location, name, onConflict: 'refuse', isScript: true, inputs: [], body: [] });
    if (alwaysReturns(routine.body.at(-1))) {
      throw errorAt(
        location,
        'This comes after the RETURN of the script, so it would never run. Move it up, or remove it.',
      );
    }
    if (item.kind !== 'input') {
      routine.body.push(item);
      if (alwaysReturns(item)) current = undefined;
    } else if (routine.body.length === 0) routine.inputs.push(item);
    else throw errorAt(location, 'An input is defined after other statements. Move it up, above them.');
  });
  if (current) throw unfinished(current.name);
  return script;
}

function unfinished({ text, location }: Word): Error {
  return errorAt(
    location,
    `The function ${text} does not always RETURN. End it with RETURN and a table, or with a bare RETURN.`,
  );
}

function define<T extends Routine | CreateApi | CreateTable>(known: Map<string, T>, item: T): void {
  const { text, location } = item.name;
  const earlier = known.get(fold(text));
  if (earlier && item.onConflict === 'refuse') {
    throw errorAt(
      location,
      `${text} is already defined, at ${originOf(earlier.location)}. Rename one, or use CREATE OR REPLACE.`,
    );
  }
  if (!earlier || item.onConflict === 'replace') known.set(fold(text), item);
}

import { pipeline, show, suggest, type Pipeline, type Ref } from '@spillway/graph';
import { PipelineError } from '@spillway/base';
import { declaredColumns } from '../connectors/external.ts';
import type { Routine } from '../syntax/outline.ts';
import { errorAt, locating } from '../syntax/location.ts';
import { conform } from '../tables/conform.ts';
import { fold, spellingIn } from '../tables/names.ts';
import { rowsIn } from '../tables/rows.ts';
import { Block, type Work } from './block.ts';
import { build } from './build.ts';
import type { Catalog, Compiled, Parameter } from './catalog.ts';
import { emptyTable } from './choices.ts';
import { Effects } from './ordering.ts';
import { Sequence } from './sequence.ts';
import { StatementBuilder, type CachedTables, type Unit } from './statement-builder.ts';

/** Throws a `DefinitionError` with the place, for whatever can be known to be wrong before a run. */
export async function compileRoutine(routine: Routine, catalog: Catalog): Promise<Compiled> {
  const name = routine.name.text;
  const unit: Unit = { name, catalog, works: [], uses: [] };
  const [block, cachedTables, effects] = [new Block(), new Map() as CachedTables, new Effects()];
  // It stands for the pipeline's input, and is in no block's entries.
  const entry = { name: '', origin: '', block, reads: [], after: [] } as unknown as Work;
  const names = routine.inputs.map((input) => input.name.text);

  const parameters = routine.inputs.map(({ name: { text, location }, shape }, at): Parameter => {
    if (cachedTables.has(fold(text))) throw errorAt(location, `There are two inputs called ${text}. Rename one.`);
    const builder = new StatementBuilder(unit, block, cachedTables, effects, location, text);
    const columns = Array.isArray(shape) ? declaredColumns(shape) : builder.table(shape).columns;
    const what = `The input ${text}`;
    const work = builder.step([entry], ([input]) => {
      const rows = inputAt(input, names, at);
      return columns ? conform(rows, columns, { what, refuse: badInput }) : rowsIn(rows, what, badInput);
    });
    cachedTables.set(fold(text), { name: text, work, columns });
    return { name: text, columns };
  });

  const result = await new Sequence(unit, block, cachedTables, effects).plan(routine.body);
  const work =
    result?.work ?? emptyTable(new StatementBuilder(unit, block, cachedTables, effects, routine.location, 'return'));
  const uses = (): Pipeline[] => unit.uses.map((used) => used());
  const built = locating(routine.name.location, () =>
    pipeline({ name, uses }, (flow, input: Ref) => build(flow, block, work, unit.works, new Map([[entry, input]]))),
  );
  return { pipeline: built, parameters, columns: result?.columns, effects };
}

function badInput(message: string): PipelineError {
  return new PipelineError(message, { kind: 'schema', code: 'INPUT_MISMATCH' });
}

/** A function takes an object of tables, by name or by position. One that has a single input also takes its rows. */
function inputAt(input: unknown, names: readonly string[], at: number): unknown {
  const name = names[at] as string;
  const usage = `Give { ${names.map((each) => `"${each}": [rows]`).join(', ')} }.`;
  if (names.length === 1 && (Array.isArray(input) || input === null)) return input;
  if (typeof input !== 'object' || input === null || Array.isArray(input))
    throw badInput(`The input is ${show(input)}. ${usage}`);
  const keys = Object.keys(input);
  const stray = keys.find((key) => spellingIn(names, key) === undefined && !Object.hasOwn(names, key));
  if (stray !== undefined) throw badInput(`There is no input '${stray}'. ${suggest(stray, names)}`);
  const key = spellingIn(keys, name) ?? spellingIn(keys, String(at));
  if (key === undefined) throw badInput(`The input ${name} is missing. ${usage}`);
  return (input as Record<string, unknown>)[key];
}

import { pipeline, suggest, wrap, type Context, type Flow, type Pipeline, type Ref } from '@spillway/graph';
import { DefinitionError } from '@spillway/base';
import type { BuiltIn } from '../../functions/built-ins.ts';
import { originOf } from '../../syntax/location.ts';
import type { Variable } from '../../syntax/statements.ts';
import { rowsIn, type Row } from '../../tables/rows.ts';
import { adapted, isOneTable, tablesIn, textOf, unpacked, valueFor, type Argument } from './arguments.ts';
import { claim } from '../block.ts';
import type { AnyHandler, Callee, Catalog } from '../catalog.ts';
import { serviceUrl } from './service-url.ts';
import type { StatementBuilder } from '../statement-builder.ts';

/** What takes the packed tables of a call. */
export type Target = AnyHandler | Pipeline<unknown>;

/** Why `callee` cannot take these arguments; undefined if it can. */
export function mismatchOf(callee: Callee, args: readonly Argument[]): string | undefined {
  const signature = args.map(({ kind }) => (kind === 'name' ? 't' : 's')).join('');
  if (callee.kind === 'builtIn' && !callee.builtIn.signature.test(signature)) {
    return `The arguments do not fit ${callee.name}. Write ${callee.builtIn.usage}.`;
  }
  if (callee.kind !== 'sql') return undefined;
  const inputs = callee.routine.inputs.map(({ name }) => name.text);
  if (signature === 't'.repeat(inputs.length)) return undefined;
  return `The arguments do not fit ${callee.name}(${inputs.join(', ')}). Give one table for each input, and pass text with SET.`;
}

export function runBuiltIn(
  builtIn: BuiltIn,
  args: readonly Argument[],
  tables: Row[][],
  catalog: Catalog,
  ctx: Context,
): Row[] | Promise<Row[]> {
  const texts = args
    .filter((arg) => arg.kind !== 'name')
    .map((arg) => (builtIn.nature === 'service' ? serviceUrl(arg, catalog, ctx) : textOf(arg, ctx)));
  return builtIn.run(tables, texts, ctx);
}

/** A pipeline made for one call, for the nodes that can only run a pipeline. */
export function generated(
  builder: StatementBuilder,
  role: string,
  build: (flow: Flow, input: Ref, origin: string) => Ref,
): Pipeline<unknown> {
  const name = claim(builder.unit.catalog.pipelineNames, `${builder.unit.name}: ${role}`);
  return pipeline(name, (flow, input: Ref) => build(flow, input, originOf(builder.location)));
}

export function targetOf(
  builder: StatementBuilder,
  callee: Exclude<Callee, { kind: 'sql' }>,
  args: readonly Argument[],
): Target {
  if (callee.kind === 'handler') return adapted(callee.handler, args);
  if (callee.kind === 'builtIn') {
    const { builtIn } = callee;
    const tables = tablesIn(args);
    const run = (input: unknown, ctx: Context): unknown => {
      const rows = unpacked(input, tables.length).map((value, at) => rowsIn(value, `The table ${tables[at]?.text}`));
      return runBuiltIn(builtIn, args, rows, builder.unit.catalog, ctx);
    };
    return builtIn.nature === 'service' ? run : wrap(run, { onReplay: 'rerun' });
  }
  if (isOneTable(args)) return callee.pipeline;
  return generated(builder, callee.name, (flow, input, origin) => {
    const value = flow.step('(arguments)', input, (tables, ctx) => valueFor(args, tables, ctx), {
      origin,
      onReplay: 'rerun',
    });
    return flow.call(claim(new Set(), callee.name), callee.pipeline, value, { origin });
  });
}

/** Registers whatever a variable could name, and gives the step that turns its value into a pipeline's name. */
export function dynamicTarget(
  builder: StatementBuilder,
  variable: Variable,
  args: readonly Argument[],
  fitting: readonly Callee[],
): (value: unknown, ctx: Context) => string {
  const { catalog, uses } = builder.unit;

  const pipelines = new Map<Callee, () => Pipeline<unknown>>();
  for (const callee of fitting) {
    if (callee.kind === 'sql') {
      pipelines.set(callee, () => catalog.pipelineOf(callee.routine));
      continue;
    }
    const target = targetOf(builder, callee, args);
    const made =
      typeof target === 'function'
        ? generated(builder, callee.name, (flow, input, origin) =>
            flow.step(claim(new Set(), callee.name), input, target, { origin }),
          )
        : target;
    pipelines.set(callee, () => made);
  }
  uses.push(...pipelines.values());

  return (_, ctx) => {
    const name = textOf(variable, ctx);
    const callee = catalog.find(name);
    const found = callee && pipelines.get(callee);
    if (found) return found().name;
    const known = [...pipelines.keys()].map((each) => each.name);
    const problem = callee ? mismatchOf(callee, args) : `There is no such function. ${suggest(name, known)}`;
    throw new DefinitionError(`The variable '${variable.name}' is '${name}'. ${problem}`);
  };
}

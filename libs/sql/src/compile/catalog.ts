import { isPipeline, suggest, type Handler, type Pipeline } from '@spillway/graph';
import { addTo, DefinitionError } from '@spillway/base';
import type { External } from '../connectors/external.ts';
import { builtIns, type BuiltIn } from '../functions/built-ins.ts';
import type { Routine } from '../syntax/outline.ts';
import { errorAt, locating, type SourceLocation } from '../syntax/location.ts';
import { leavesOf, type Word } from '../syntax/statements.ts';
import type { Columns } from '../tables/columns.ts';
import { fold } from '../tables/names.ts';
import type { Effects } from './ordering.ts';

export type AnyHandler = Handler<unknown, unknown>;

export interface Parameter {
  readonly name: string;
  readonly columns: Columns;
}

/** A SQL function, compiled. */
export interface Compiled {
  readonly pipeline: Pipeline<unknown>;
  readonly parameters: readonly Parameter[];
  readonly columns: Columns;
  readonly effects: Effects;
}

export type Callee = { readonly name: string } & (
  | { readonly kind: 'sql'; readonly routine: Routine }
  | { readonly kind: 'pipeline'; readonly pipeline: Pipeline<unknown> }
  | { readonly kind: 'handler'; readonly handler: AnyHandler }
  | { readonly kind: 'builtIn'; readonly builtIn: BuiltIn }
);

const deepestCalls = 40;

function valueOf(callee: Callee): unknown {
  return callee.kind === 'handler' ? callee.handler : callee.kind === 'pipeline' ? callee.pipeline : callee;
}

/** Whatever a program can name. A SQL function hides a TypeScript one of its name, which hides a built-in one. */
export class Catalog {
  /** The names of all its pipelines, those that are generated included. */
  readonly pipelineNames = new Set<string>();
  /** For each variable, the values that a SET anywhere in the program gives it. */
  readonly settings = new Map<string, Word[]>();
  /** By folded name. Only TypeScript can give one name several. */
  private readonly callees = new Map<string, Callee[]>();
  private readonly compiled = new Map<Routine, Compiled>();
  private readonly compiling: Routine[] = [];

  constructor(
    readonly externals: ReadonlyMap<string, External>,
    routines: Iterable<Routine>,
    functions: Iterable<readonly [name: string, given: AnyHandler | Pipeline]>,
    private readonly compiler: (routine: Routine, catalog: Catalog) => Promise<Compiled>,
  ) {
    const given = new Map<string, Callee[]>();
    for (const [name, value] of functions) {
      const isListed = given.get(fold(name))?.some((other) => other.name === name && valueOf(other) === value);
      if (isListed) continue;
      const callee: Callee = isPipeline(value)
        ? { kind: 'pipeline', name, pipeline: value as Pipeline<unknown> }
        : { kind: 'handler', name, handler: value };
      addTo(given, fold(name), callee);
    }
    for (const [name, builtIn] of Object.entries(builtIns))
      this.callees.set(name, [{ kind: 'builtIn', name, builtIn }]);
    for (const [key, callees] of given) this.callees.set(key, callees);
    for (const routine of routines) {
      const name = routine.name.text;
      if (!routine.isScript) this.callees.set(fold(name), [{ kind: 'sql', name, routine }]);
      for (const leaf of routine.body.flatMap(leavesOf))
        if (leaf.kind === 'set') addTo(this.settings, leaf.name, leaf.value);
    }
  }

  get all(): Callee[] {
    return [...this.callees.values()].flat();
  }

  /** Where names differ only in case, the exact one counts. Throws a `DefinitionError` if that does not settle it. */
  find(name: string): Callee | undefined {
    const alike = this.callees.get(fold(name)) ?? [];
    const exact = alike.filter((callee) => callee.name === name);
    const found = exact.length > 0 ? exact : alike;
    if (new Set(found.map(valueOf)).size <= 1) return found[0];
    throw new DefinitionError(
      `${name} could be ${found.map((callee) => callee.name).join(' or ')}, which are different functions. Rename one.`,
    );
  }

  get handlerNames(): string[] {
    return this.all.filter(({ kind }) => kind === 'handler').map(({ name }) => name);
  }

  /** Throws a located error if there is none. */
  callee({ text, location }: Word): Callee {
    const callee = locating(location, () => this.find(text));
    if (callee) return callee;
    const hint =
      this.handlerNames.length > 0 ? '' : " For a TypeScript one, IMPORT './its-module.ts' or give it to loadSql.";
    throw errorAt(
      location,
      `There is no function '${text}'. ${suggest(
        text,
        this.all.map(({ name }) => name),
      )}${hint}`,
    );
  }

  /** Compiles a function the first time that it is needed, at `location`. */
  async compile(routine: Routine, location: SourceLocation): Promise<Compiled> {
    const known = this.compiled.get(routine);
    if (known) return known;
    const { compiling } = this;
    if (compiling.includes(routine)) {
      const cycle = [...compiling.slice(compiling.indexOf(routine)), routine].map(({ name }) => name.text);
      throw errorAt(location, `The calls form a cycle, ${cycle.join(' → ')}. Remove one of them.`);
    }
    if (compiling.length >= deepestCalls)
      throw errorAt(location, `Calls are nested over ${deepestCalls} deep. Flatten them.`);
    compiling.push(routine);
    const compiled = await this.compiler(routine, this);
    compiling.pop();
    this.compiled.set(routine, compiled);
    return compiled;
  }

  /** For use once all are compiled. */
  pipelineOf(routine: Routine): Pipeline<unknown> {
    return (this.compiled.get(routine) as Compiled).pipeline;
  }
}

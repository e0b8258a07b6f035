import { suggest, type Context, type Pipeline } from '@spillway/graph';
import type { External } from '../connectors/external.ts';
import { errorAt, originOf, type SourceLocation } from '../syntax/location.ts';
import type { Word } from '../syntax/statements.ts';
import type { Columns } from '../tables/columns.ts';
import { fold } from '../tables/names.ts';
import type { Block, Draft, Work } from './block.ts';
import type { Catalog } from './catalog.ts';
import type { Effects } from './ordering.ts';

/** Rows inside a run. */
export interface Cached {
  readonly work: Work;
  readonly columns: Columns;
}

/** What is gathered for a whole function. */
export interface Unit {
  readonly name: string;
  readonly catalog: Catalog;
  readonly works: Work[];
  /** The pipelines that it calls by name. They may not be compiled yet. */
  readonly uses: (() => Pipeline)[];
}

/** Cached tables, by folded name. */
export type CachedTables = Map<string, Cached & { readonly name: string }>;

const mostWorks = 2000;

/** Adds the nodes of one statement. Its main node gets `name`, and the others a role after it. */
export class StatementBuilder {
  constructor(
    readonly unit: Unit,
    readonly block: Block,
    readonly cachedTables: CachedTables,
    readonly effects: Effects,
    readonly location: SourceLocation,
    readonly name: string,
  ) {}

  named(name: string, block = this.block): StatementBuilder {
    return new StatementBuilder(this.unit, block, this.cachedTables, this.effects, this.location, name);
  }

  helper(role: string): StatementBuilder {
    return this.named(`${this.name} (${role})`);
  }

  add(draft: Draft): Work {
    if (this.unit.works.length >= mostWorks) {
      throw errorAt(
        this.location,
        `${this.unit.name} has over ${mostWorks} nodes. Move part of it to another function.`,
      );
    }
    const work = this.block.add(this.name, originOf(this.location), draft);
    this.unit.works.push(work);
    return work;
  }

  /** Adds a step that has no side effect, so that a replay may run it again. */
  step(reads: readonly Work[], run: (values: unknown[], ctx: Context) => unknown): Work {
    const distinct = [...new Set(reads)];
    const [only] = distinct;
    return this.add({
      reads,
      add: ({ flow, name, options, ref }) => {
        const pure = { ...options, onReplay: 'rerun' } as const;
        if (only && distinct.length === 1)
          return flow.step(
            name,
            ref(only),
            (value, ctx) =>
              run(
                reads.map(() => value),
                ctx,
              ),
            pure,
          );
        // The names make a dead letter's input readable. One from an outer block may be the same as one from this.
        const keyOf = (work: Work): string => `${'../'.repeat(this.block.depth - work.block.depth)}${work.name}`;
        const keys = reads.map(keyOf);
        const input = Object.fromEntries(distinct.map((work) => [keyOf(work), ref(work)]));
        return flow.step(
          name,
          input,
          (values, ctx) =>
            run(
              keys.map((key) => values[key]),
              ctx,
            ),
          pure,
        );
      },
    });
  }

  /** A cached table, or else a declared one. Throws a located error if there is neither. */
  table({ text, location }: Word): Cached | External {
    const { externals } = this.unit.catalog;
    const found = this.cachedTables.get(fold(text)) ?? externals.get(fold(text));
    if (found) return found;
    const known = [...this.cachedTables.values(), ...externals.values()].map(({ name }) => name);
    throw errorAt(
      location,
      `There is no table '${text}'. ${known.length > 0 ? suggest(text, known) : 'Define, cache or create it first.'}`,
    );
  }
}

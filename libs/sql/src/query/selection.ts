import type { Cached, StatementBuilder } from '../compile/statement-builder.ts';
import type { External } from '../connectors/external.ts';
import type { SourceLocation } from '../syntax/location.ts';
import type { Select } from '../syntax/statements.ts';
import { namesOf } from '../tables/columns.ts';
import { fold, hidden, spellingIn } from '../tables/names.ts';
import type { Row } from '../tables/rows.ts';
import { table } from './make.ts';
import { parseSelect, locationOf } from './parse-select.ts';
import { testedIn } from './tested-queries.ts';
import { become, childrenOf, ctesOf, partsOf, type Tree } from './tree.ts';

/** Part of the rows of a node: one of the tables that a join or a handler's calls carry along. */
export interface Picked extends Cached {
  pick(rows: Row[]): Row[];
}

export type Source = Cached | Picked | External;

/** One SELECT while it is planned. Every table in its tree has an id in place of its name, so no part needs a scope. */
export class Selection {
  private readonly sources = new Map<string, Source>();
  private readonly tested: ReadonlySet<Tree>;
  private ids = 0;

  private constructor(
    readonly select: Select,
    readonly root: Tree,
    builder: StatementBuilder,
  ) {
    this.resolve(root, new Map(), builder, new Map());
    this.tested = testedIn(root);
  }

  /** Throws a located error for a syntax error or an unknown table. */
  static async of(select: Select, builder: StatementBuilder): Promise<Selection> {
    return new Selection(select, await parseSelect(select), builder);
  }

  /** Whether a query is a union that may go on without a branch. One of constants has none that could fail. */
  isUnion(query: Tree): boolean {
    const readsTable = (): boolean => partsOf(query).some((part) => part.type === 'BASE_TABLE');
    return query.setop_type === 'UNION' && !this.tested.has(query) && readsTable();
  }

  locationOf(tree: Tree | undefined): SourceLocation {
    return locationOf(this.select, tree);
  }

  /** Undefined for anything but a table of the run, or an outside one. */
  sourceOf(tree: Tree | undefined): Source | undefined {
    return tree?.type === 'BASE_TABLE' ? this.sources.get(tree.table_name ?? '') : undefined;
  }

  /** As `sourceOf`, but undefined too if the FROM renames its columns or takes a sample. */
  wholeSourceOf(tree: Tree | undefined): Source | undefined {
    return (tree?.column_name_alias ?? tree?.sample) ? undefined : this.sourceOf(tree);
  }

  /** The column of the table `source` that an expression is, if it is one. */
  columnOf(tree: Tree | undefined, source: Tree): string | undefined {
    const [first, second, third] = tree?.column_names ?? [];
    if (first === undefined || third !== undefined) return undefined;
    if (second !== undefined) return fold(first) === fold(source.alias ?? '') ? second : undefined;
    return spellingIn(namesOf(this.sourceOf(source)?.columns ?? []), first);
  }

  /** Gives the id by which a tree can read `source`. */
  register(source: Source, id: string = this.newId()): string {
    this.sources.set(id, source);
    return id;
  }

  newId(): string {
    return `${hidden}${++this.ids}`;
  }

  private resolve(
    tree: Tree,
    outer: ReadonlyMap<string, string>,
    builder: StatementBuilder,
    ids: Map<Source, string>,
  ): void {
    if (tree.type === 'BASE_TABLE') {
      const text = tree.qualified_name?.path.join('.') ?? '';
      let id = outer.get(fold(text));
      if (id === undefined) {
        const source = builder.table({ text, location: this.locationOf(tree) });
        ids.set(source, (id = ids.get(source) ?? this.register(source)));
      }
      return become(tree, { ...tree, ...table(id, tree.alias ?? tree.table_name) });
    }
    let visible = outer;
    for (const entry of ctesOf(tree)) {
      const { query_node: query } = entry.value;
      const id = this.newId();
      const withIt = new Map(visible).set(fold(entry.key), id);
      entry.key = id;
      if (query.cte_name !== undefined) query.cte_name = id;
      this.resolve(query, query.cte_name === undefined ? visible : withIt, builder, ids);
      visible = withIt;
    }
    for (const child of childrenOf(tree)) if (child !== tree.cte_map) this.resolve(child, visible, builder, ids);
  }
}

import type { Flow, NodeOptions, Ref } from '@spillway/graph';
import type { Row } from '../tables/rows.ts';

export type Rows = Ref<Row[]>;

/** What a node is added with. */
export interface Adding {
  readonly flow: Flow;
  readonly name: string;
  readonly options: NodeOptions;
  readonly ref: (work: Work) => Rows;
  /** Adds the nodes of an inner block to a container's flow. */
  readonly inside: (block: Block, flow: Flow) => void;
}

export interface Draft {
  /** For a container, all that its bodies read from outside too. */
  readonly reads: readonly Work[];
  /** A container may end before what it reads is ready. */
  readonly kind?: 'union' | 'container';
  add(adding: Adding): Ref;
}

/** A node to be. Planning asks DuckDB, so it is asynchronous, and a pipeline is built in one go afterwards. */
export interface Work extends Draft {
  readonly name: string;
  readonly origin: string;
  readonly block: Block;
  /** What it waits for without reading. */
  after: readonly Work[];
}

export interface Setting {
  readonly variable: string;
  readonly value: string;
}

/** The work of a function, or of one side of an IF, in order. */
export class Block {
  readonly entries: (Work | Setting)[] = [];

  constructor(
    readonly parent?: Block,
    /** The two sides of an IF share theirs. */
    readonly names = new Set<string>(),
  ) {}

  get works(): Work[] {
    return this.entries.filter((entry) => 'add' in entry);
  }

  get depth(): number {
    return this.parent ? this.parent.depth + 1 : 0;
  }

  add(name: string, origin: string, draft: Draft): Work {
    const work = { ...draft, name: claim(this.names, name), origin, block: this, after: [] };
    this.entries.push(work);
    return work;
  }
}

const longestName = 105;

/** A name that is not among `taken`, and that a node or a pipeline may have. */
export function claim(taken: Set<string>, wanted: string): string {
  const safe = wanted
    .toWellFormed()
    .replace(/[/\p{Cc}]/gu, '_')
    .replace(/^(?=\d*$)/, '_');
  const base = new TextDecoder().decode(Buffer.from(safe).subarray(0, longestName), { stream: true });
  let name = base;
  for (let count = 2; taken.has(name); count++) name = `${base} (${count})`;
  taken.add(name);
  return name;
}

/** A pipeline as plain data, so that it can be generated, shrunk, printed, built and interpreted. */

export type Row = { readonly k?: number; readonly [column: string]: unknown } | null;

export interface Fault {
  /** It hits the numbers that this divides. */
  readonly every: number;
  readonly kind: 'network' | 'invalidData' | 'schema';
  /** Only the first attempt fails. */
  readonly isFlaky?: boolean;
}

export const rowKinds = ['map', 'mapBatches', 'filter', 'flatMap', 'sink'] as const;
export const handlerKinds = ['step', 'source', 'reduce', 'assert', ...rowKinds, 'join', 'vectorJoin'] as const;
export const otherKinds = [
  'partition',
  'union',
  'timein',
  'when',
  'raise',
  'loop',
  'capture',
  'call',
  'losses',
] as const;

export interface NodeSpec {
  readonly kind: (typeof handlerKinds | typeof otherKinds)[number];
  /** Unique in the whole graph, and starts with the kind. */
  readonly name: string;
  /** Names of nodes; also `capture.errors` and `loop.rows`. Except for a union, a second one goes whole to each call. */
  readonly from: readonly string[];
  readonly after?: string;
  /** What a step computes; by default, new rows. */
  readonly does?: 'flag' | 'few' | 'mend' | 'count' | 'tally';
  /** A source that yields a row for each that it is given, and fails midway. It says which rows a failing attempt yields. */
  readonly streams?: 'same' | 'others' | 'fewer';
  readonly fault?: Fault;
  readonly onError?: 'ignore' | 'log' | 'deadLetter';
  readonly retries?: number;
  readonly onReplay?: 'rerun' | 'skip';
  /** Of a chunk, a batch or a partition; for a loop, its rounds. */
  readonly size?: number;
  readonly concurrency?: number;
  readonly ignoreFailures?: boolean;
  readonly minSuccess?: number;
  readonly bisect?: boolean;
  readonly type?: 'inner' | 'left';
  /** For a join: a batched lookup. */
  readonly getMany?: boolean;
  /** For a join: a key has up to two matches, where otherwise it has one. */
  readonly many?: boolean;
  readonly order?: 'concat' | 'merge';
  readonly exitOnError?: boolean;
  readonly bodies?: readonly BodySpec[];
}

export interface BodySpec {
  /** The name of its input, for a pipeline or a round. */
  readonly entry?: string;
  readonly nodes: readonly NodeSpec[];
  readonly result: string;
  readonly emit?: string;
  readonly exit?: string;
  readonly until?: string;
}

export function nodesIn(body: BodySpec): NodeSpec[] {
  return body.nodes.flatMap((node) => [node, ...(node.bodies ?? []).flatMap(nodesIn)]);
}

/** Whether it is a source whose attempts may yield different rows. */
export function drifts({ streams = 'same' }: NodeSpec): boolean {
  return streams !== 'same';
}

/** Whether the rows that share a call with a bad one fail with it. */
export function losesBatches({ kind, bisect, fault }: NodeSpec): boolean {
  return (kind === 'mapBatches' || kind === 'sink') && (!bisect || fault?.kind === 'network');
}

export function outputsOf({ result, emit, exit, until }: BodySpec): string[] {
  return [result, emit, exit, until].filter((ref) => ref !== undefined);
}

export function nodeOf(ref: string): string {
  return ref.split('.')[0] as string;
}

/** The path of a row's node, since the rules do not say which chunk a row is in. */
export function withoutChunk(path: string): string {
  return path.replace(/(\/(?:map|mapBatches|filter|flatMap|sink|join|vectorJoin)\d+)\/(?:\d+|\*)$/, '$1');
}

export function pattern(path: string): string {
  return path.replace(/\/\d+(?=\/|$)/g, '/*');
}

export function print({ entry, nodes, result, ...ends }: BodySpec, indent = ''): string {
  const lines = nodes.flatMap(({ kind: _, name, from, bodies = [], ...options }) => [
    `${indent}  ${name}(${from.join(', ')}) ${brief(options)}`,
    ...bodies.map((body) => print(body, `${indent}    `)),
  ]);
  return [`${indent}(${entry ?? ''}) => {`, ...lines, `${indent}  return ${result} ${brief(ends)}`, `${indent}}`].join(
    '\n',
  );
}

function brief(options: object): string {
  return JSON.stringify(options).replaceAll('"', '').slice(1, -1);
}

import { setImmediate, setTimeout } from 'node:timers/promises';
import { pipeline, PipelineError, type Context, type Flow, type Pipeline, type Ref } from 'spillway';
import { added, hits, mapped, matchesOf, merged, numberOf, rowsFor, stepped, sumOf, unpack } from './behaviour.ts';
import { drifts, type BodySpec, type NodeSpec, type Row } from './graph-spec.ts';

export interface Call {
  readonly node: NodeSpec;
  readonly path: string;
  readonly revision: number;
  /** Its rows or keys. */
  readonly given: readonly unknown[];
  readonly succeeds: boolean;
}

/** Resolves when a call is to answer. `number` is that of its first row or key. */
export type Wait = (call: Call, number: number, ctx: Context) => Promise<void>;

type Refs = Map<string, Ref>;
/** Generated graphs have no static types to check. */
type LooseFlow = Record<keyof Flow, (name: unknown, ...rest: unknown[]) => Ref>;

const anHour = 3_600_000;

/** A generated graph as a real pipeline named `p`, with a record of its handlers' calls. */
export class Subject {
  readonly pipeline: Pipeline;
  calls: Call[] = [];
  /** How far the faults have been mended. */
  stage = 0;
  /** By path: the nodes inside which the faults stay at an earlier stage. */
  heldStages: ReadonlyMap<string, number> = new Map();
  private onCall: (() => void) | undefined;

  /** `pace` decides which handlers answer at once and which later, and so varies the order of events. */
  constructor(
    graph: BodySpec,
    private readonly pace: number | Wait = 0,
  ) {
    this.pipeline = this.pipelineOf('p', graph);
  }

  /** The calls since it was last asked. */
  takeCalls(): Call[] {
    return this.calls.splice(0);
  }

  /** Resolves at the call after the first `count`. */
  reaches(count: number): Promise<true> {
    return new Promise((resolve) => (this.onCall = () => this.calls.length > count && resolve(true)));
  }

  private pipelineOf(name: string, body: BodySpec): Pipeline {
    return pipeline(name, (flow, input: Ref) => this.build(flow, body, new Map(), input).get(body.result) as Ref);
  }

  private build(flow: Flow, body: BodySpec, outer: Refs, entry?: Ref): Refs {
    const refs = new Map(outer);
    if (body.entry && entry) refs.set(body.entry, entry);
    for (const node of body.nodes) {
      const made = this.add(flow as unknown as LooseFlow, node, refs);
      const ports = made as unknown as Record<'value' | 'errors' | 'state' | 'rows', Ref>;
      if (node.kind === 'capture') refs.set(node.name, ports.value).set(`${node.name}.errors`, ports.errors);
      else if (node.kind === 'loop') refs.set(node.name, ports.state).set(`${node.name}.rows`, ports.rows);
      else refs.set(node.name, made);
    }
    return refs;
  }

  private add(flow: LooseFlow, node: NodeSpec, refs: Refs): Ref {
    const { name, size, concurrency, onReplay, ignoreFailures, minSuccess, type } = node;
    const [first, second] = (node.bodies ?? []) as [BodySpec, BodySpec];
    const ref = (from: string | undefined) => refs.get(from ?? '');
    const [rows, other] = node.from.map(ref);
    const [input, by] = other ? [{ rows, other }, 'rows'] : [rows, undefined];
    const after = ref(node.after);
    const retrying = node.retries
      ? { retryOn: ['network', 'invalidData'], maxRetries: node.retries, initialDelayMs: 0 }
      : {};
    const policy = { after, onError: node.onError, ...retrying };
    const partial = { ignoreFailures, minSuccess };
    const side = (body: BodySpec) => (inner: Flow) => this.build(inner, body, refs).get(body.result);
    const whole = (given: unknown, ctx: Context) => {
      const [own, shift] = unpack<Row[] | null>(given);
      return this.call(node, ctx, own ?? [], [sumOf(own)], stepped(node, own, shift));
    };
    const each = (given: unknown, ctx: Context) => {
      const [own, shift] = unpack<Row[]>(given);
      return this.call(
        node,
        ctx,
        own,
        own.map(numberOf),
        own.map((row) => mapped(row, shift)),
      );
    };
    const found = (key: number) => (node.many ? matchesOf(node, key) : matchesOf(node, key)[0]);
    const joining = { ...policy, ...partial, concurrency, type, on: 'k', as: name };

    switch (node.kind) {
      case 'step':
        return flow.step(name, input, whole, { ...policy, onReplay });
      case 'source': {
        const stream = async function* (given: unknown, ctx: Context) {
          yield* (await whole(given, ctx)) as Row[];
        };
        const rowByRow = (given: unknown, ctx: Context) => this.stream(node, given, ctx);
        return flow.source(name, input, node.streams ? rowByRow : stream, { ...policy, onReplay });
      }
      case 'reduce': {
        const add = (total: Row[], row: Row, ctx: Context) =>
          this.call(node, ctx, [row], [numberOf(row)], added(total, row));
        return flow.reduce(name, rows, add, [], policy);
      }
      case 'assert':
        return flow.assert(name, rows, (given: Row[] | null, ctx: Context) => this.note(node, ctx, [], [sumOf(given)]));
      case 'map':
      case 'filter':
      case 'flatMap': {
        const one = (given: unknown, ctx: Context) => {
          const [row, shift] = unpack<Row>(given);
          const made = rowsFor(node, row, shift);
          const result = node.kind === 'map' ? made[0] : node.kind === 'filter' ? made.length > 0 : made;
          return this.call(node, ctx, [row], [numberOf(row)], result);
        };
        return flow[node.kind](name, input, one, { ...policy, by, concurrency, minSuccess, chunkSize: size });
      }
      case 'mapBatches':
      case 'sink': {
        const options = { ...policy, by, concurrency, minSuccess, batchSize: size, bisect: node.bisect };
        return flow[node.kind](name, input, each, options);
      }
      case 'join': {
        const one = (key: number, ctx: Context) => this.call(node, ctx, [key], [key], found(key));
        const getMany = (keys: number[], ctx: Context) =>
          this.call(node, ctx, keys, keys, new Map(keys.map((key) => [key, found(key)])));
        const options = { ...joining, many: node.many, batchSize: node.getMany ? size : undefined };
        return flow.join(name, rows, node.getMany ? { getMany } : one, options);
      }
      case 'vectorJoin': {
        const search = (key: number, _: number, ctx: Context) =>
          this.call(node, ctx, [key], [key], matchesOf(node, key));
        return flow.vectorJoin(name, rows, search, { ...joining, k: 2 });
      }
      case 'partition': {
        const options = { ...partial, by, size, concurrency };
        return node.bodies
          ? flow.partition(name, input, this.pipelineOf(name, first), { ...options, after })
          : flow.partition(name, input, each, { ...options, ...policy });
      }
      case 'union': {
        const merge = (branches: Row[][], ctx: Context) =>
          this.call(node, ctx, branches, [sumOf(branches.flat())], merged(branches));
        const options = node.order === 'merge' ? { ...policy, merge } : { after, order: node.order };
        return flow.union(name, node.from.map(ref), { ...options, ...partial });
      }
      case 'timein':
        return flow.timein(name, anHour, { after, primary: side(first), fallback: side(second) });
      case 'when':
        return flow.when(name, rows, { after, ifTrue: side(first), ifFalse: side(second) });
      case 'raise':
        return flow.raise(name, rows, { code: 'STOP', message: 'Stop.' });
      case 'loop': {
        const round = (inner: Flow, state: Ref) => {
          const made = this.build(inner, first, refs, state);
          const ends = Object.entries({ next: first.result, emit: first.emit, exit: first.exit, until: first.until });
          return Object.fromEntries(ends.flatMap(([end, from]) => (from ? [[end, made.get(from)]] : [])));
        };
        return flow.loop(name, rows, round, { after, times: size });
      }
      case 'capture':
        return flow.capture(name, side(first), { after, exitOnError: node.exitOnError });
      case 'call':
        return flow.call(name, this.pipelineOf(name, first), rows, { after });
      case 'losses':
        return flow.losses(rows);
    }
  }

  private async *stream(node: NodeSpec, given: unknown, ctx: Context): AsyncIterable<Row> {
    const [own, shift] = unpack<Row[] | null>(given);
    const rows = own ?? [];
    const differs = drifts(node) && hits(node.fault, rows.map(numberOf), ctx.attempt, this.stageAt(ctx.path));
    for (const [at, row] of rows.entries()) {
      const made = await this.call(node, ctx, [row], [numberOf(row)], mapped(row, shift));
      if (!differs || at % 4 !== 1) yield made;
      else if (node.streams === 'others') yield mapped(row, shift + 1);
    }
  }

  private stageAt(path: string): number {
    const held = [...this.heldStages].filter(([outer]) => path.startsWith(`${outer}/`));
    return Math.min(this.stage, ...held.map(([, stage]) => stage));
  }

  private note(
    node: NodeSpec,
    { path, attempt, revision }: Context,
    given: readonly unknown[],
    numbers: number[],
  ): boolean {
    const succeeds = !hits(node.fault, numbers, attempt, this.stageAt(path));
    this.calls.push({ node, path, revision, given, succeeds });
    this.onCall?.();
    return succeeds;
  }

  private call<T>(
    node: NodeSpec,
    ctx: Context,
    given: readonly unknown[],
    numbers: number[],
    result: T,
  ): T | Promise<T> {
    const succeeds = this.note(node, ctx, given, numbers);
    const answer = (): T => {
      if (succeeds) return result;
      throw new PipelineError('A planted fault.', { kind: node.fault?.kind ?? 'unknown' });
    };
    if (typeof this.pace === 'function') return this.pace(this.calls.at(-1) as Call, numbers[0] ?? 0, ctx).then(answer);
    const wait = (this.pace * (Number(/\d+/.exec(node.name)) + (numbers[0] ?? 0))) % 7;
    if (wait < 4) return answer();
    return (wait < 6 ? setImmediate() : setTimeout(2)).then(answer);
  }
}

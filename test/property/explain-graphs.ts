import { pipeline, retry, type Flow, type Params, type Pipeline, type Ref } from 'spillway';
import { Dice } from '../simulation/dice.ts';
import { rowKinds } from './graph-spec.ts';

/** Generated graphs have no static types to check. */
type LooseFlow = Record<keyof Flow, (name: unknown, ...rest: unknown[]) => Ref>;
type Ports = Record<'value' | 'state', Ref>;

const rows = (): object[] => [{ k: 1 }, { k: 2 }, { k: 3 }];
const leaves = ['step', 'step', 'step', ...rowKinds, 'join', 'partition', 'assert', 'reduce'] as const;
const containers = [
  'union',
  'union',
  'union',
  'timein',
  'timein',
  'capture',
  'loop',
  'call',
  'partitions',
  'when',
] as const;

/**
 * A random pipeline in which every handler succeeds at once, and every fan-out has three units whatever comes before it.
 * Each primary has a node `gate…`, by which a test can reach the fallback.
 */
export class RandomPipeline {
  readonly pipeline: Pipeline<unknown>;
  readonly params: Params;
  readonly deadlineMs: number | undefined;
  private readonly dice: Dice;
  private count = 0;

  constructor(seed: number) {
    this.dice = new Dice(seed);
    this.deadlineMs = this.sometimes(0.3, this.time());
    this.pipeline = this.pipelineOf('p', 3);
    this.params = Object.fromEntries([this.setting(), this.setting()].slice(this.dice.between(0, 2)));
  }

  private pipelineOf(name: string, depth: number): Pipeline<unknown> {
    return pipeline(name, (flow, input: Ref) => this.body(flow, [input], depth));
  }

  private body(flow: Flow, outer: readonly Ref[], depth: number, least = 1): Ref {
    const refs = [...outer];
    for (let left = this.dice.between(least, 2); left > 0; left--) {
      if (this.dice.chance(0.08)) flow.set(...this.setting());
      refs.push(this.node(flow as unknown as LooseFlow, refs, depth));
    }
    return refs.at(-1) as Ref;
  }

  private node(flow: LooseFlow, refs: readonly Ref[], depth: number): Ref {
    const { dice } = this;
    const kind = dice.pick(depth > 0 && dice.chance(0.7) ? containers : leaves);
    const name = `${kind}${++this.count}`;
    const any = (): Ref => (dice.chance(0.75) ? (refs.at(-1) as Ref) : dice.pick(refs));
    const table = (): Ref => flow.step(`rows${++this.count}`, any(), rows, this.policy());
    const inner = (given: Flow): Ref => this.body(given, refs, depth - 1);
    const node = { deadlineMs: this.sometimes(0.12, this.time()), after: this.sometimes(0.08, dice.pick(refs)) };
    // Their own limits run while they wait for what their sides read.
    const waiting = { ...node, deadlineMs: this.sometimes(0.5, this.time()) };
    const handled = { ...node, ...this.policy() };
    const partial = { ignoreFailures: dice.pick([undefined, true, true, false]) };
    const quorum = { ...partial, minSuccess: dice.pick([undefined, undefined, 0, 2, '50%', '100%']) };
    const rowWise = { ...handled, minSuccess: quorum.minSuccess };
    const parts = { ...quorum, size: 1, ignoreTimeouts: dice.chance(0.5) };
    switch (kind) {
      case 'step':
        return flow.step(name, any(), rows, handled);
      case 'assert':
        return flow.assert(name, table(), () => true);
      case 'reduce':
        return flow.reduce(name, this.mended(flow, table()), rows, [], handled);
      case 'map':
      case 'filter':
      case 'flatMap': {
        const each = (row: object) => (kind === 'flatMap' ? [row] : row);
        return flow[kind](name, this.mended(flow, table()), each, { ...rowWise, chunkSize: 1 });
      }
      case 'mapBatches':
        return flow.mapBatches(name, this.mended(flow, table()), (all: object[]) => all, { ...rowWise, batchSize: 1 });
      case 'sink':
        return this.mended(flow, flow.sink(name, this.mended(flow, table()), rows, { ...rowWise, batchSize: 1 }));
      case 'join': {
        const options = { ...handled, ...quorum, on: 'k', type: dice.pick(['inner', 'left']), batchSize: 1 };
        return flow.join(name, this.mended(flow, any()), { getMany: () => new Map() }, options);
      }
      case 'partition':
        return flow.partition(name, this.mended(flow, any()), rows, { ...handled, ...parts });
      case 'partitions':
        return flow.partition(name, this.mended(flow, any()), this.pipelineOf(name, depth - 1), { ...node, ...parts });
      case 'union': {
        const shared = dice.chance(0.3) ? [...refs, table()] : refs;
        const branch = (): Ref => this.body(flow as unknown as Flow, shared, depth - 1, dice.pick([0, 1, 1]));
        const branches = Array.from({ length: dice.between(2, 3) }, branch);
        return flow.union(name, branches, { ...quorum, ...(dice.chance(0.2) ? { ...handled, merge: rows } : node) });
      }
      case 'timein': {
        const reserveMs = this.sometimes(0.5, Math.floor(((this.deadlineMs ?? 100) * dice.between(1, 99)) / 100));
        const primary = (given: Flow): Ref => (given.step(`gate${++this.count}`, {}, rows), inner(given));
        return flow.timein(name, dice.pick([0, this.time()]), { ...waiting, reserveMs, primary, fallback: inner });
      }
      case 'when': {
        const condition = flow.step(`flag${++this.count}`, dice.chance(0.6) ? {} : any(), () => true);
        return flow.when(name, condition, { ...waiting, ifTrue: inner, ifFalse: () => condition });
      }
      case 'capture':
        return (flow.capture(name, inner, { ...node, exitOnError: dice.chance(0.2) }) as unknown as Ports).value;
      case 'loop': {
        const round = (given: Flow, state: Ref): object => {
          const start = given.step(`rows${++this.count}`, state, rows);
          return { next: this.body(given, [...refs, start], depth - 1) };
        };
        return (flow.loop(name, any(), round, { ...node, times: 2 }) as unknown as Ports).state;
      }
      case 'call':
        return flow.call(name, this.pipelineOf(name, depth - 1), any(), node);
    }
  }

  /** Three rows again, also where a policy has put null in their place. */
  private mended(flow: LooseFlow, ref: Ref): Ref {
    return flow.step(`rows${++this.count}`, ref, rows);
  }

  private policy(): object {
    const { dice } = this;
    const retries = dice.pick([
      {},
      {},
      retry.fixed(2, this.time()),
      retry.exponential(3, this.time(), 5000),
      retry.transient(retry.linear(2, this.time())),
      { retryOn: ['TimeoutError', 'ATTEMPT_TIMEOUT'], maxRetries: 1 },
    ]);
    const giving = [
      { onError: 'ignore' },
      { onError: 'deadLetter' },
      { logOn: ['timeout'] },
      { ignoreOn: ['network'] },
    ];
    return { ...retries, ...this.sometimes(0.2, dice.pick(giving)), timeoutMs: this.sometimes(0.6, this.time()) };
  }

  private setting(): [string, boolean | number] {
    return this.dice.pick<[string, boolean | number]>([
      ['IGNORE_UNION_EXCEPTION', this.dice.chance(0.5)],
      ['IGNORE_JOIN_QUERY_EXCEPTION', false],
      ['ignore_partition_exception', true],
      ['NODE_EXEC_TIMEOUT', this.time()],
    ]);
  }

  private time(): number {
    return this.dice.scaled(100, 100_000);
  }

  private sometimes<T>(probability: number, value: T): T | undefined {
    return this.dice.chance(probability) ? value : undefined;
  }
}

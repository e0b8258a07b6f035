import { randomBytes } from 'node:crypto';
import { graphOf, isPipeline, pipelineOf, problemIn, Registry, type Graph, type Pipeline } from '@spillway/graph';
import { Store } from '@spillway/journal';
import { clockOf, UsageError, type Logger } from '@spillway/base';
import type { Engine } from '@spillway/engine';
import { isAsyncIterable } from '@spillway/values';
import { Client, delay } from '@spillway/runtime';
import type { RunOptions, RunResult, SubmitOptions } from 'spillway';
import type { LogLine, Replacement, TestRuntime, TestRuntimeOptions } from './api.ts';
import { copyGraphs } from './copy-graphs.ts';
import { Link } from './engine/link.ts';
import { memoryEngine } from './engine/memory-engine.ts';
import { Server } from './engine/server.ts';
import { fairWeather } from './engine/weather.ts';
import { RealWork } from './real-work.ts';
import { seededRandom } from './seeded-random.ts';
import { StandIns } from './stand-ins.ts';
import { VirtualClock } from './virtual-clock.ts';
import { withTimePassing } from './waited-for.ts';

/** A client and its worker on a virtual clock. It runs copies of the pipelines, so that tests can share the originals. */
export class VirtualClient extends Client implements TestRuntime {
  private constructor(
    parts: ConstructorParameters<typeof Client>[0],
    readonly logs: readonly LogLine[],
    private readonly kit: Kit,
  ) {
    super(parts);
    Object.assign(this, {
      deadLetters: withTimePassing(this.deadLetters, kit.clock),
      cache: withTimePassing(this.cache, kit.clock),
    });
  }

  static async open(pipelines: readonly Pipeline[], options: TestRuntimeOptions): Promise<TestRuntime> {
    const { now = Date.now(), seed = 1, patienceMs = 100, handlers = {}, concurrency, retention, onError } = options;
    const originals = new Registry(pipelines);
    const work = new RealWork(patienceMs);
    const clock = new VirtualClock(Number(now), work);
    const standIns = new StandIns(originals, work);
    const copies = copyGraphs(originals.all, (node) => ({
      handler: node.handler && standIns.routerFor(node),
      options: { ...node.options, isolate: undefined, logPath: undefined },
    }));
    const logs: LogLine[] = [];
    const logger = keeping(logs, options.logger);
    const engine = engineOn(clock);
    let count = 0;
    // Idempotency keys come from run ids, and a real table or service outlives this runtime.
    const own = randomBytes(4).toString('hex');
    const uniqueId = (): string => `${own}${(count++).toString(36).padStart(6, '0')}`;
    const date = (): number => clock.now();
    const parts = {
      wire: { id: 'test', engine, clock: clockOf(clock, date), logger, leaseMs: Infinity },
      store: new Store({ engine, clock: clockOf(clock.polling, date), logger, uniqueId }),
      registry: new Registry([...copies.values()].map(pipelineOf)),
      random: seededRandom(seed),
      options: { concurrency, retention, onError, drainMs: 0 },
    };
    const client = new VirtualClient(parts, logs, { clock, work, standIns, copies, logger });
    const runtime = withTimePassing(client, clock);
    try {
      await runtime.start();
      for (const [path, handler] of Object.entries(handlers)) runtime.replace(path, handler);
    } catch (error) {
      await runtime.close();
      throw error;
    }
    return runtime;
  }

  now(): number {
    return this.kit.clock.now();
  }

  async advance(ms: number): Promise<void> {
    const problem = problemIn({ ms: (ms as number | undefined) ?? null }, { ms: delay });
    if (problem) throw new UsageError(`advance: ${problem}`);
    await this.kit.clock.advance(ms);
  }

  replace(path: string, handler: Replacement): void {
    this.kit.standIns.add(path, handler);
  }

  override run<O>(pipeline: Pipeline<never, O> | string, input?: unknown, options?: RunOptions): Promise<RunResult<O>> {
    return super.run(this.copyOf(pipeline), this.watched(input), options) as Promise<RunResult<O>>;
  }

  override submit(pipeline: Pipeline | string, input?: unknown, options?: SubmitOptions): Promise<string> {
    return super.submit(this.copyOf(pipeline), this.watched(input), options);
  }

  override async close(): Promise<void> {
    const { work, standIns, logger } = this.kit;
    work.close();
    await super.close();
    await standIns.close(logger);
  }

  private copyOf(pipeline: Pipeline | string): Pipeline | string {
    const copy = isPipeline(pipeline) && this.kit.copies.get(graphOf(pipeline));
    return copy ? pipelineOf(copy) : pipeline;
  }

  private watched(input: unknown): unknown {
    return isAsyncIterable(input) ? this.kit.work.watchRows(input) : input;
  }
}

interface Kit {
  readonly clock: VirtualClock;
  readonly work: RealWork;
  readonly standIns: StandIns;
  readonly copies: ReadonlyMap<Graph, Graph>;
  readonly logger: Logger;
}

/** For one process, which is never slow to answer and never dies. */
function engineOn(clock: VirtualClock): Engine {
  const limits = { maxRecordBytes: 1 << 20, answerMs: Infinity, pageSize: 1000 };
  const server = new Server({ clock: clock.quiet, weather: fairWeather(), ...limits });
  const engine = memoryEngine(server, new Link('test', server, (callback) => callback()), Infinity);
  const append: Engine['logs']['append'] = (...args) => engine.logs.append(...args).finally(() => clock.stir());
  return { ...engine, logs: { ...engine.logs, append }, clustered: false };
}

function keeping(logs: LogLine[], also: Logger | undefined): Logger {
  const at =
    (level: keyof Logger): Logger['info'] =>
    (fields, message) => {
      logs.push({ level, message, fields });
      also?.[level](fields, message);
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

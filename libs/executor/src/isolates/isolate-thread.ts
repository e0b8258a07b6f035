import { inspect } from 'node:util';
import { MessageChannel, receiveMessageOnPort, type MessagePort } from 'node:worker_threads';
import { rulesOf } from '@spillway/actors';
import type { AnyFunction, Node } from '@spillway/graph';
import { DefinitionError, systemClock, type Logger, type LogMethod } from '@spillway/base';
import { recordFailure } from '@spillway/failures';
import type { Reporter } from '@spillway/history';
import { copy, decode, encode, nothing } from '@spillway/values';
import { CallContext } from '../invoke/call-context.ts';
import { foundFor } from '../invoke/found-for.ts';
import { Handlers } from '../invoke/handlers.ts';
import type { Abort, CallNews, CallOutcome, IsolatedCall, LogLine } from './isolate-messages.ts';
import { Job } from '../invoke/job.ts';
import { unlessStranded } from '../invoke/stranded-calls.ts';
import { catchStrayErrors, StrayLog } from '../invoke/stray-errors.ts';

/** The nodes of a pipeline that a module has, by key. */
export type NodeLoader = (module: string, pipeline: string) => Promise<ReadonlyMap<string, Node> | undefined>;

/** The side of isolation that is inside a thread. It makes one call at a time. */
export class IsolateThread {
  private readonly handlers = new Handlers();
  private logger: Logger | undefined;

  constructor(private readonly load: NodeLoader) {}

  /** Never rejects, so that the pool's rejection always means that the thread is gone. */
  async call(call: IsolatedCall): Promise<CallOutcome> {
    const { task, attempt, worker, port } = call;
    try {
      return { value: encode(copy(await this.perform(call), 'result')) };
    } catch (error) {
      return { failure: recordFailure(error, { path: task.path, attempt, worker, at: systemClock.date() }) };
    } finally {
      port.close();
    }
  }

  private async perform({
    module,
    task,
    worker,
    attempt,
    idempotencyKey,
    given,
    port,
  }: IsolatedCall): Promise<unknown> {
    const logger = (this.logger ??= this.open(port));
    const node = (await this.load(module, task.pipeline))?.get(task.node);
    if (!node) throw new DefinitionError(`${module} no longer has the node ${task.node}. Restart the worker.`);
    const handler = await this.handlers.functionOf(node);
    const values = decode(given) as unknown[];
    // It was given up while the module was loading.
    if (receiveMessageOnPort(port)) return undefined;

    const tools = { worker, clock: systemClock, logger, functionOf: (): AnyFunction => handler };
    const report: Reporter = (news) => {
      port.postMessage(news);
      return undefined;
    };
    const job = new Job({ ...task, input: nothing }, node, { report }, tools);
    const context = new CallContext(job, attempt, undefined, undefined);
    Object.defineProperty(context, 'idempotencyKey', { value: idempotencyKey });
    port.on('message', ({ message, name }: Abort) => job.abort(new DOMException(message, name)));
    if (task.timeoutMs > 0) CallContext.limit(context, systemClock.now() + task.timeoutMs);
    port.postMessage({ type: 'started' } satisfies CallNews);
    const call = (): unknown =>
      task.timeoutMs > 0 ? handler(...values, context) : unlessStranded(handler(...values, context));
    // What a sink or a filter returns need not be plain data, since it is not kept.
    const gives = node.options.output ? undefined : rulesOf(node.kind).units?.gives;
    if (gives === 'none' || gives === 'kept') return Boolean(await call());
    if (typeof node.handler !== 'object') return call();

    // Keys that are objects lose their identity on the way back, so matches go by place.
    const keys = [...(values[0] as unknown[])];
    const found = await call();
    return found instanceof Map ? new Map(foundFor(keys, found).entries()) : found;
  }

  private open(callPort: MessagePort): Logger {
    const { port1: port, port2 } = new MessageChannel();
    const at =
      (level: keyof Logger): LogMethod =>
      (fields, message) => {
        const sendable = Object.entries(fields).map(([name, field]) => [name, cloneable(field)] as const);
        port.postMessage({ level, fields: Object.fromEntries(sendable), message } satisfies LogLine);
      };
    const logger = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
    const strays = new StrayLog(logger);
    catchStrayErrors((thrown) => strays.add(thrown));
    const close = async (): Promise<void> => {
      await this.handlers.close(logger);
      strays.flush();
      port.close();
    };
    port.once('message', () => void close());
    callPort.postMessage({ type: 'threadOpened', port: port2 } satisfies CallNews, [port2]);
    return logger;
  }
}

/** Logging must not fail a handler, whatever it is given. */
function cloneable(field: unknown): unknown {
  try {
    return structuredClone(field);
  } catch {
    return inspect(field, { depth: 1 });
  }
}

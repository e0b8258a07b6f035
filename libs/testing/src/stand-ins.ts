import { rulesOf } from '@spillway/actors';
import { Handlers } from '@spillway/executor';
import { show, type AnyFunction, type AnyHandler, type Context, type Node, type Registry } from '@spillway/graph';
import { andThen, UsageError, type Logger } from '@spillway/base';
import { isReachedBy } from '@spillway/history';
import { isAsyncIterable } from '@spillway/values';
import { NodePaths, nodesOf, type Found } from '@spillway/runtime';
import type { RealWork } from './real-work.ts';

interface StandIn {
  /** Absent if it is for the node wherever that runs. */
  readonly path: string | undefined;
  readonly handler: AnyHandler;
}

/** Routes each call of a node to the handler that stands in for it, or else to its own. */
export class StandIns {
  /** The latest first. */
  private readonly byNode = new Map<Node, StandIn[]>();
  private readonly handlers = new Handlers();
  private readonly paths: NodePaths;

  constructor(
    private readonly registry: Registry,
    private readonly work: RealWork,
  ) {
    this.paths = new NodePaths(new Map(registry.all.map(({ name, body }) => [name, nodesOf(body)])));
  }

  /** What takes the place of the node's handler in the runtime. A class is opened only if it is called. */
  routerFor(node: Node): AnyHandler {
    const call: AnyFunction = (...args) => {
      const context = args.at(-1) as Context;
      const standIn = this.byNode.get(node)?.find(({ path }) => path === undefined || isReachedBy(context.path, path));
      const found = (): ReturnType<Handlers['functionOf']> =>
        this.handlers.functionOf(standIn ? { ...node, handler: standIn.handler } : node);
      const result = this.work.watch(() => andThen(found(), (handler) => handler(...args)), context);
      if (rulesOf(node.kind).handlerStyle !== 'stream') return result;
      return andThen(result, (rows) => (isAsyncIterable(rows) ? this.work.watchRows(rows, context) : rows));
    };
    return typeof node.handler === 'object' ? ({ getMany: call } as AnyHandler) : call;
  }

  /** Throws a `UsageError` for a path that has no handler, or a handler of the wrong sort. */
  add(given: string, handler: unknown): void {
    const { path, node: described } = this.find(given);
    const [pipeline = ''] = (described?.key ?? path).split('/');
    const node = this.registry.find(pipeline)?.nodes.get(described?.key ?? '');
    const refuse = (problem: string): UsageError => new UsageError(`Cannot replace: ${path} ${problem}`);
    if (!node?.handler) throw refuse(`has no handler of its own. ${this.paths.offer(path.split('/', 1), path)}`);
    if (rulesOf(node.kind).check) throw refuse('is a check. To make it fail, use faults.');
    const isBatched = typeof node.handler === 'object';
    if (typeof (isBatched ? (handler as { getMany?: unknown } | undefined)?.getMany : handler) !== 'function')
      throw refuse(`needs ${isBatched ? '{ getMany }' : 'a function or a class'}, and was given ${show(handler)}.`);
    const merging: AnyFunction = (branches, context) =>
      (handler as AnyFunction)(Object.values(branches as object), context);
    const standIn = {
      path: path === node.key ? undefined : path,
      handler: node.kind === 'union' ? merging : (handler as AnyHandler),
    };
    this.byNode.set(node, [standIn, ...(this.byNode.get(node) ?? [])]);
  }

  close(logger: Logger): Promise<void> {
    return this.handlers.close(logger);
  }

  /** The pipeline's name may be left out if only one has such a path. */
  private find(given: string): Found {
    if (typeof given !== 'string') throw new UsageError(`Cannot replace: ${show(given)} is not a path. Give text.`);
    const { names } = this.registry;
    const named = names.filter((name) => given.startsWith(`${name}/`));
    const candidates = named.length > 0 ? named : names;
    const found = candidates.flatMap((name) => this.paths.lookUp(name, given) ?? []);
    if (found.length > 1) {
      const choices = found.map(({ path }) => path).join(' or ');
      throw new UsageError(`Cannot replace: several pipelines have '${given}'. Write ${choices}.`);
    }
    if (!found[0])
      throw new UsageError(`Cannot replace: there is nothing at '${given}'. ${this.paths.offer(candidates, given)}`);
    return found[0];
  }
}

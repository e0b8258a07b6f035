import { isHandlerClass, type AnyClass, type AnyFunction, type AnyHandler, type Node } from '@spillway/graph';
import { DefinitionError, type Logger } from '@spillway/base';
import { loggableError } from '@spillway/failures';
import { unlessStranded } from './stranded-calls.ts';

/** Turns handlers into functions. A class is made and opened once, at its first call, and closed at the end. */
export class Handlers {
  private readonly functions = new Map<AnyHandler, AnyFunction | Promise<AnyFunction>>();
  private readonly toClose: { close?(): unknown }[] = [];
  /** Set once it is closed, for a class that was still opening then. */
  private closedWith: Logger | undefined;

  functionOf({ handler, key }: Node): AnyFunction | Promise<AnyFunction> {
    if (!handler) throw new DefinitionError(`${key} has no handler on this worker. Give all workers the same code.`);
    let found = this.functions.get(handler);
    if (!found) this.functions.set(handler, (found = this.prepare(handler)));
    return found;
  }

  async close(logger: Logger): Promise<void> {
    this.closedWith = logger;
    for (const opened of this.toClose.splice(0).reverse()) {
      try {
        await unlessStranded(opened.close?.());
      } catch (error) {
        logger.error({ err: loggableError(error) }, `Closing the handler ${opened.constructor.name} threw.`);
      }
    }
  }

  private prepare(handler: AnyHandler): AnyFunction | Promise<AnyFunction> {
    if (typeof handler === 'object') {
      this.toClose.push(handler);
      return handler.getMany.bind(handler) as AnyFunction;
    }
    if (!isHandlerClass(handler)) return handler;
    const opening = this.open(handler);
    // One that fails to open is tried again by the next call.
    opening.then(
      (run) => this.functions.set(handler, run),
      () => this.functions.delete(handler),
    );
    return opening;
  }

  private async open(Class: AnyClass): Promise<AnyFunction> {
    const instance = new Class();
    if (typeof instance.run !== 'function')
      throw new DefinitionError(`The class ${Class.name} has no run method. Add run(value, ctx).`);
    await unlessStranded(instance.open?.());
    this.toClose.push(instance);
    if (this.closedWith) await this.close(this.closedWith);
    return instance.run.bind(instance);
  }
}

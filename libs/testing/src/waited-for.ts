import { isAsyncIterable, rowStream, type RowStream } from '@spillway/values';
import type { VirtualClock } from './virtual-clock.ts';

/** A promise that sets time going once it is awaited, so that a test can hold one while it advances time by hand. */
class Watched<T> extends Promise<T> {
  static override readonly [Symbol.species] = Promise;
  onAwaited: (() => void) | undefined;

  override then<A = T, B = never>(
    onFulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    onRejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.onAwaited?.();
    this.onAwaited = undefined;
    return super.then(onFulfilled, onRejected);
  }
}

/** `target`, with time going on whenever the result of one of its methods is waited for. */
export function withTimePassing<T extends object>(target: T, clock: VirtualClock): T {
  const watched = <R>(result: Promise<R>): Promise<R> => {
    const promise = new Watched<R>((resolve) => resolve(result));
    promise.onAwaited = () => clock.runFor(result);
    return promise;
  };
  const each = <R>(items: AsyncIterable<R>): AsyncIterable<R> => ({
    [Symbol.asyncIterator]() {
      const iterator = items[Symbol.asyncIterator]();
      return { next: () => watched(iterator.next()), return: iterator.return?.bind(iterator) };
    },
  });
  const passing = (result: unknown): unknown => {
    if (result instanceof Promise) return watched(result);
    if (!isAsyncIterable(result)) return result;
    return 'batches' in result ? rowStream(() => each((result as RowStream).batches())) : each(result);
  };
  return new Proxy(target, {
    get(_, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function' || name === 'constructor') return member;
      return (...args: unknown[]) => passing(Reflect.apply(member, target, args));
    },
  });
}

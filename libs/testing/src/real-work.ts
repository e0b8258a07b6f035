import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { Socket } from 'node:net';
import { realNow } from './real-time.ts';

/** A call of the user's code that has not answered yet. */
interface Call {
  /** When it began, or last had something of its own under way. */
  activeAt: number;
  /** Its timers, requests and connections that are not over. */
  resources: number;
  /** What `traffic` gave before it began. */
  readonly traffic: number;
}

const current = new AsyncLocalStorage<Call | undefined>();
const owners = new Map<number, Call>();
let watchers = 0;

const hook = createHook({
  init(id, type) {
    const call = type === 'PROMISE' ? undefined : current.getStore();
    if (!call) return;
    owners.set(id, call);
    call.resources++;
  },
  destroy(id) {
    const call = owners.get(id);
    if (!call) return;
    owners.delete(id);
    call.resources--;
    call.activeAt = realNow();
  },
});

/** Grows when a connection opens or is written to; 0 if none is in use. A request on a pooled one shows in no other way. */
function traffic(): number {
  const handles = (process as { _getActiveHandles?(): unknown[] })._getActiveHandles?.() ?? [];
  const sockets = handles.filter((handle) => handle instanceof Socket);
  return sockets.reduce((sum, one) => (one.connecting || one.remotePort ? sum + 1 + one.bytesWritten : sum), 0);
}

/** So that what the kit schedules from inside a handler does not count as the handler's. */
export function outsideCalls<T>(act: () => T): T {
  return current.run(undefined, act);
}

/** Tells a handler that waits for the real world from one that will never answer. */
export class RealWork {
  /** When a call last began or ended. */
  changedAt = 0;
  onEnd: () => void = () => undefined;
  private readonly calls = new Set<Call>();
  private isClosed = false;

  /** A call with nothing of its own under way may wait for what something else began, and gets `patienceMs` for that. */
  constructor(private readonly patienceMs: number) {
    if (watchers++ === 0) hook.enable();
  }

  get isUnderWay(): boolean {
    const [now, sent] = [realNow(), traffic()];
    return [...this.calls].some(
      (call) => call.resources > 0 || now - call.activeAt < this.patienceMs || (sent > 0 && sent !== call.traffic),
    );
  }

  /** Makes the call, and watches it until it answers or `context` says that nobody waits for it any more. */
  watch<T>(act: () => T, context?: { readonly signal: AbortSignal }): T {
    const call: Call = { activeAt: 0, resources: 0, traffic: traffic() };
    const result = current.run(call, act);
    if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') return result;
    const signal = context?.signal;
    const end = (): void => {
      signal?.removeEventListener('abort', end);
      if (!this.calls.delete(call)) return;
      this.changedAt = realNow();
      this.onEnd();
    };
    this.calls.add(call);
    this.changedAt = call.activeAt = realNow();
    signal?.addEventListener('abort', end);
    if (signal?.aborted) end();
    // A query builder does its work only when it is awaited, and each time.
    return current.run(call, () => Promise.resolve(result)).finally(end) as T;
  }

  /** The same rows, with each wait for one watched as a call. */
  watchRows<Row>(rows: AsyncIterable<Row>, context?: { readonly signal: AbortSignal }): AsyncIterable<Row> {
    return {
      [Symbol.asyncIterator]: () => {
        const iterator = rows[Symbol.asyncIterator]();
        return { next: () => this.watch(() => iterator.next(), context), return: iterator.return?.bind(iterator) };
      },
    };
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.calls.clear();
    if (--watchers > 0) return;
    hook.disable();
    current.disable();
    owners.clear();
  }
}

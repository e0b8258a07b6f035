import { setTimeout as sleep } from 'node:timers/promises';
import {
  PipelineError,
  type ActorView,
  type Context,
  type FailureKind,
  type Loss,
  type PipelineErrorOptions,
  type Runtime,
} from 'spillway';
import { vi } from 'vitest';

/** Longer than any test lasts. */
export const anHour = 3_600_000;

export interface Gate<T> {
  readonly opened: Promise<T>;
  readonly open: (value: T) => void;
}

export function gate<T = void>(): Gate<T> {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { opened, open };
}

/** Polls until `check` stops throwing. */
export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 20_000, interval: 10 });
}

/** Gives what must not happen some time to happen. On a slow machine this can only hide a fault, never invent one. */
export function aMoment(): Promise<void> {
  return sleep(60);
}

export function aborted({ signal }: Context): Promise<void> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener('abort', () => resolve(), { once: true }));
}

/** A handler that ends only when it is aborted. */
export async function hang(_: unknown, ctx: Context): Promise<never> {
  await aborted(ctx);
  throw ctx.signal.reason;
}

/** As `hang`, and it tells when it was started and when it was aborted. */
export function hanging(): { handler: typeof hang; started: Promise<void>; aborted: Promise<void> } {
  const [start, abort] = [gate(), gate()];
  const handler: typeof hang = (value, ctx) => {
    start.open();
    return hang(value, ctx).finally(abort.open);
  };
  return { handler, started: start.opened, aborted: abort.opened };
}

export function fault(kind: FailureKind, message: string = kind, options?: PipelineErrorOptions): PipelineError {
  return new PipelineError(message, { kind, ...options });
}

export function fail(error: unknown): never {
  throw error;
}

/** A handler that always throws. It is typed as giving rows, so that it fits anywhere. */
export function throwing(error: unknown = fault('network', 'down')): () => number[] {
  return () => fail(error);
}

export function same<T>(value: T): T {
  return value;
}

/** Hands on its rows, unless one of them is `bad`. */
export function refusing(...bad: number[]): (rows: number[]) => number[] {
  return (rows) => rows.map(refusingRow(...bad));
}

export function refusingRow(...bad: number[]): (row: number) => number {
  return (row) => (bad.includes(row) ? fail(fault('invalidData', `bad ${row}`)) : row);
}

/** Something that is broken until the test fixes it. */
export class Outage {
  private isOver = false;

  /** Hands on `value`, but throws during the outage if it is `affected`. */
  pass<T>(value: T, affected = true): T {
    return affected && !this.isOver ? fail(fault('network', 'down')) : value;
  }

  end(): void {
    this.isOver = true;
  }
}

/** 1 to `count`. */
export function upTo(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index + 1);
}

export function ascending(numbers: readonly number[]): number[] {
  return numbers.toSorted((a, b) => a - b);
}

/** The first argument of each call. */
export function given<T>(handler: { mock: { calls: [T, ...unknown[]][] } }): T[] {
  return handler.mock.calls.map(([value]) => value);
}

/** The time between each two neighbours. */
export function gaps(times: readonly number[]): number[] {
  return times.slice(1).map((time, index) => time - (times[index] ?? 0));
}

/** Each loss as `path kind count`, sorted. */
export function lost({ losses }: { readonly losses: readonly Loss[] }): string[] {
  return losses.map(({ path, kind, count }) => `${path} ${kind} ${count}`).sort();
}

export function actorsOf(view: ActorView): ActorView[] {
  return [view, ...view.children.flatMap(actorsOf)];
}

export async function actorAt(runtime: Runtime, id: string, path: string): Promise<ActorView | undefined> {
  return actorsOf(await runtime.inspect(id)).find((actor) => actor.path === path);
}

/** The state of every actor, by path. */
export async function statesOf(runtime: Runtime, id: string): Promise<Record<string, string>> {
  return Object.fromEntries(actorsOf(await runtime.inspect(id)).map(({ path, state }) => [path, state]));
}

/** Waits until the actor has failed and has a timer, and gives it. */
export function waitingToRetry(
  runtime: Runtime,
  id: string,
  path: string,
): Promise<{ timerAt: number; failedAt: number }> {
  return eventually(async () => {
    const { timerAt, failure } = (await actorAt(runtime, id, path)) ?? {};
    if (timerAt === undefined || !failure) throw new Error(`${path} is not waiting for a retry.`);
    return { timerAt, failedAt: failure.at };
  });
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

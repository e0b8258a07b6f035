import { createHash, randomUUID } from 'node:crypto';
import type { Logger } from '@spillway/base';
import type { Consumption, Engine, Lease } from '@spillway/engine';
import { afterEach, beforeEach, vi } from 'vitest';

export interface ContractOptions {
  /** Letters, digits and hyphens. Engines opened with the same namespace share a store, as two processes would. */
  readonly namespace: string;
  readonly leaseMs: number;
  readonly maxBytes?: number;
  readonly logger: Logger;
}

export type OpenEngine = (options: ContractOptions) => Promise<Engine>;

/** Opens an engine on the current test's store. It is closed when the test ends. */
export type Engines = (options?: Partial<ContractOptions>) => Promise<Engine>;

export const LEASE_MS = 1000;
export const quiet: Logger = { debug() {}, info() {}, warn() {}, error() {} };

/** Names that a careless encoding would confuse, refuse or take for wildcards. */
export const AWKWARD_NAMES = [
  ...[
    'a',
    'A',
    'a.b',
    'a_b',
    'a%2eb',
    'a.*',
    'a.>',
    '*',
    '>',
    '.',
    '..',
    'a b',
    ' ',
    'a/b',
    'a\r\nb',
    'a\0b',
    '$JS.API',
  ],
  ...['é', '日本語', '🌊', 'x'.repeat(512), `${'x'.repeat(511)}y`, '🌊'.repeat(128)],
];

export function useEngines(open: OpenEngine): Engines {
  let namespace = '';
  const opened: Engine[] = [];
  beforeEach(() => void (namespace = newNamespace()));
  afterEach(async () => void (await Promise.all(opened.splice(0).map((engine) => engine.close()))));
  return async (options) => {
    const engine = await open({ namespace, leaseMs: LEASE_MS, logger: quiet, ...options });
    opened.push(engine);
    return engine;
  };
}

export function newNamespace(): string {
  return `t-${randomUUID().slice(0, 13)}`;
}

export function bytesOf(text: string | number): Uint8Array {
  return new TextEncoder().encode(String(text));
}

export function textOf(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** For comparing large values, which `toEqual` walks byte by byte. */
export function digestOf(bytes: Uint8Array): string {
  return `${bytes.length} ${createHash('sha1').update(bytes).digest('hex')}`;
}

export function present<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new Error('Expected a value, but there is none.');
  return value;
}

export function numbers(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const found: Item[] = [];
  for await (const item of items) found.push(item);
  return found;
}

export async function textsIn(items: AsyncIterable<{ readonly bytes: Uint8Array }>): Promise<string[]> {
  return (await all(items)).map((item) => textOf(item.bytes));
}

/** Calls `write` for 0 up to `count`, in order, with many calls in flight. */
export async function writeMany(count: number, write: (index: number) => Promise<unknown>): Promise<void> {
  for (let start = 0; start < count; start += 500) {
    await Promise.all(numbers(Math.min(500, count - start)).map((offset) => write(start + offset)));
  }
}

export function eventually<Result>(check: () => Result | Promise<Result>, timeoutMs = 10_000): Promise<Result> {
  return vi.waitFor(check, { timeout: timeoutMs, interval: 10 });
}

export function blockThread(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

export interface Taker {
  readonly leases: Lease[];
  readonly consumption: Consumption;
  texts(): string[];
}

/** A consumer that keeps what it gets, unsettled. */
export async function take(
  engine: Engine,
  queue: string,
  hasRoom: (taken: number) => boolean = () => true,
): Promise<Taker> {
  const leases: Lease[] = [];
  const consumption = await engine.queues.consume(queue, {
    hasRoom: () => hasRoom(leases.length),
    receive: (lease) => void leases.push(lease),
  });
  return { leases, consumption, texts: () => leases.map((lease) => textOf(lease.bytes)) };
}

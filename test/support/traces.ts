import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from 'spillway';

/** Handlers in other processes talk to their test through files in the working directory. */
export interface Call {
  readonly label: string;
  readonly value: unknown;
  readonly attempt: number;
  readonly key: string;
  readonly pid: number;
}

export function trace(label: string, value: unknown, { attempt, idempotencyKey: key }: Context): void {
  appendFileSync('calls', `${JSON.stringify({ label, value, attempt, key, pid: process.pid } satisfies Call)}\n`);
}

/** Waits until the test opens the gate, or the call is aborted. */
export async function pass({ signal }: Context, gate = 'gate'): Promise<void> {
  while (!existsSync(gate)) await sleep(20, undefined, { signal });
}

/** A handler that is traced and hands on its input, once `gate` is open if one is named. */
export function traced(label: string, gate?: string): <T>(value: T, ctx: Context) => Promise<T> {
  return async (value, ctx) => {
    trace(label, value, ctx);
    if (gate) await pass(ctx, gate);
    return value;
  };
}

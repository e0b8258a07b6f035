import { RestatePromise, service, type Context } from '@restatedev/restate-sdk';
import * as handlers from '../handlers.ts';
import type { Item } from '../handlers.ts';

const { bump, bumpAll, cut, flakyBump, joined, partitionSize, rankSize, recall, recallOffsets, top } = handlers;

const retrying = { maxRetryAttempts: 2, initialRetryInterval: handlers.retryDelayMs };

/** `ctx.run` does not tell its action which attempt it is. */
const tried = new Set<string>();

async function attemptOnce(id: string, row: Item): Promise<Item> {
  const attempt = tried.delete(id) ? 2 : 1;
  return flakyBump(row, attempt).catch((error: unknown) => {
    tried.add(id);
    throw error;
  });
}

/** A hundred at a time: the SDK looks at every pending step after each result, so a thousand take twice as long. */
async function inParallel<T>(ctx: Context, inputs: T[], step: (input: T) => Promise<Item[]>): Promise<Item[]> {
  const parts: Item[][] = [];
  for (const group of cut(inputs, 100)) {
    parts.push(...(await RestatePromise.all(group.map((input) => ctx.run(() => step(input))))));
  }
  return joined(parts);
}

export const bench = service({
  name: 'bench',
  options: { journalRetention: 0 },
  handlers: {
    one: async (ctx: Context, row: Item) => ctx.run('a', () => bump(row)),
    flaky: async (ctx: Context, row: Item) => ctx.run('a', () => attemptOnce(ctx.request().id, row), retrying),
    async chain(ctx: Context, row: Item) {
      const a = await ctx.run('a', () => bump(row));
      const b = await ctx.run('b', () => bump(a));
      return ctx.run('c', () => bump(b));
    },
    partitions: (ctx: Context, rows: Item[]) => inParallel(ctx, cut(rows, partitionSize), bumpAll),
    async recommend(ctx: Context, user: number) {
      const candidates = await inParallel(ctx, recallOffsets, (offset) => recall(user, offset));
      // The handler's result is journaled anyway, so the last step needs no entry of its own.
      return top(await inParallel(ctx, cut(candidates, rankSize), bumpAll));
    },
  },
});

import { sleep, type Clock } from '@spillway/base';
import { pipeline, PipelineError, retry, type Context, type Pipeline, type Ref } from 'spillway';
import type { World } from './world.ts';

export const hourMs = 3_600_000;
/** Too large for a journal, so that it is passed as a blob. */
export const ballast = 'x'.repeat(130 * 1024);

export interface Site {
  readonly world: World;
  readonly clock: Clock;
  readonly worker: string;
}

interface Row {
  readonly n: number;
}

interface Behaviour<I> {
  /** Tells the node's units apart. */
  readonly unit?: (input: I, ctx: Context) => number;
  /** By input, attempt and revision alone, so that the rules fix the outcome whatever happens to workers. */
  readonly fails?: (input: I, ctx: Context) => boolean;
  readonly retryMs?: number;
  readonly longestMs?: number;
}

const byRow = ({ n }: Row) => n;
const byRevision = (_input: unknown, ctx: Context) => ctx.revision;
const untilReplayed = (_input: unknown, ctx: Context) => ctx.revision === 1;

/** A handler that takes a while. Its result holds its input, so a run's result shows every result behind it. */
function work<I>({ world, clock, worker }: Site, node: string, behaviour: Behaviour<I> = {}) {
  const { unit, fails, retryMs = 0, longestMs = 400 } = behaviour;
  return async (input: I, ctx: Context) => {
    const name = unit ? `${node}/${unit(input, ctx)}` : node;
    const mark = world.witness.called(worker, name, input, ctx, retryMs);
    if (world.dice.chance(0.8)) await sleep(clock, world.dice.scaled(5, longestMs));
    if (!fails?.(input, ctx)) return { n: (input as Partial<Row>).n ?? 0, mark, attempt: ctx.attempt, input };
    world.witness.failed(name, ctx);
    // The size of a real stack depends on where the code is, and sizes decide which records spill.
    throw Object.assign(new PipelineError(`${name} failed.`, { kind: 'network' }), { stack: '' });
  };
}

/** As `work`, for a node that gives rows. */
function workOnRows<I>(site: Site, node: string, behaviour?: Behaviour<I>) {
  const handler = work(site, node, behaviour);
  return async (input: I, ctx: Context) => [await handler(input, ctx)];
}

/** A handler that never returns. */
function hang({ world, worker }: Site) {
  return (_input: unknown, { runId, path, signal }: Context) => {
    world.witness.hanging.push({ worker, unit: `${runId} ${path}`, signal });
    return new Promise<never>(() => undefined);
  };
}

const builders = {
  steps: (site: Site) =>
    pipeline('steps', (flow, input) => {
      const first = flow.step('first', input, work(site, 'first'));
      const flaky = work(site, 'flaky', { fails: (_, ctx) => ctx.attempt <= 2, retryMs: 300 });
      return flow.step('last', flow.step('flaky', first, flaky, retry.fixed(2, 300)), work(site, 'last'));
    }),

  brief: (site: Site) =>
    pipeline('brief', (flow, input) => flow.step('only', input, work(site, 'only', { longestMs: 20 }))),

  slow: (site: Site) =>
    pipeline('slow', (flow, input) => {
      const slow = flow.step('slow', input, work(site, 'slow', { longestMs: 6000 }));
      return flow.step('last', slow, work(site, 'last'));
    }),

  sleeper: (site: Site) =>
    pipeline('sleeper', (flow, input: Ref<Row>) => {
      const late = work(site, 'late', { fails: (_, ctx) => ctx.attempt === 1, retryMs: hourMs });
      const first = work<Row>(site, 'first', { fails: ({ n }, ctx) => n === 1 && ctx.revision === 1 });
      return flow.step('late', flow.step('first', input, first), late, retry.fixed(1, hourMs));
    }),

  stuck: (site: Site) =>
    pipeline('stuck', (flow, input) => flow.step('hangs', flow.step('first', input, work(site, 'first')), hang(site))),

  failing: (site: Site) =>
    pipeline('failing', (flow, input) => {
      const first = flow.step('first', input, work(site, 'first', { longestMs: 50 }));
      const broken = work(site, 'broken', { fails: untilReplayed, retryMs: 20, longestMs: 50 });
      return flow.step('last', flow.step('broken', first, broken, retry.fixed(1, 20)), work(site, 'last'));
    }),

  partitions: (site: Site) =>
    pipeline('partitions', (flow, rows: Ref<Row[]>) => {
      const part = workOnRows<Row[]>(site, 'part', {
        unit: ([row]) => row?.n ?? 0,
        fails: ([row], ctx) => (row?.n === 2 && ctx.revision === 1) || (row?.n === 4 && ctx.attempt === 1),
        retryMs: 100,
      });
      const parts = flow.partition('part', rows, part, { size: 2, ignoreFailures: true, ...retry.fixed(1, 100) });
      return flow.step('merge', parts, work(site, 'merge', { unit: byRevision }), { onReplay: 'rerun' });
    }),

  rows: (site: Site) =>
    pipeline('rows', (flow, rows: Ref<Row[]>) => {
      const check = work<Row>(site, 'check', {
        unit: byRow,
        fails: ({ n }, ctx) => (n % 4 === 1 && ctx.revision === 1) || (n === 2 && ctx.attempt === 1),
        retryMs: 50,
      });
      const policy = { ...retry.fixed(1, 50), onError: 'deadLetter' } as const;
      const checked = flow.map('check', rows, check, { chunkSize: 3, concurrency: 3, ...policy });
      return flow.map('price', checked, work<Row>(site, 'price', { unit: byRow, longestMs: 100 }), { chunkSize: 4 });
    }),

  flowing: (site: Site) =>
    pipeline('flowing', (flow, input: Ref<Row[]>) => {
      const read = work<Row>(site, 'read', { fails: ({ n }, ctx) => n === 5 && ctx.attempt === 1, retryMs: 50 });
      const stream = async function* (rows: Row[], ctx: Context) {
        for (const row of rows) yield await read(row, ctx).then(() => row);
      };
      const parse = work<Row>(site, 'parse', { unit: byRow, fails: ({ n }, ctx) => n === 6 && ctx.revision === 1 });
      const parsed = flow.map('parse', flow.source('read', input, stream, retry.fixed(1, 50)), parse, {
        concurrency: 2,
      });
      const embedded = flow.map('embed', parsed, work<Row>(site, 'embed', { unit: byRow }));
      const part = workOnRows<Row[]>(site, 'part', { unit: ([row]) => row?.n ?? 0 });
      return flow.partition('part', embedded, part, { size: 2 });
    }),

  passages: (site: Site) =>
    pipeline('passages', (flow, rows: Ref<Row[]>) => {
      const held = { onError: 'deadLetter', concurrency: 3 } as const;
      const failsAt = (bad: number) => ({
        unit: byRow,
        fails: ({ n }: Row, ctx: Context) => n === bad && ctx.revision === 1,
      });
      const [check, split] = [work(site, 'check', failsAt(1)), work(site, 'split', failsAt(4))];
      const kept = flow.filter('check', rows, async (row, ctx) => (await check(row, ctx)).n !== 2, held);
      const halve = async (row: Row, ctx: Context) => {
        const made = await split(row, ctx);
        return [0, 1].slice(0, row.n % 3).map((half) => ({ ...made, n: 10 * row.n + half }));
      };
      const passages = flow.flatMap('split', kept, halve, held);
      const store = work<Row[]>(site, 'store', { unit: ([row]) => row?.n ?? 0 });
      return { passages, stored: flow.sink('store', passages, store, { batchSize: 1 }) };
    }),

  large: (site: Site) =>
    pipeline('large', (flow, input) => {
      const grow = work(site, 'grow');
      const rows = flow.step('grow', input, async (given, ctx) => [
        { ...(await grow(given, ctx)), n: 0, ballast },
        { n: 1 },
      ]);
      const weigh = work<Row>(site, 'weigh', { unit: byRow, fails: ({ n }, ctx) => n === 0 && ctx.revision === 1 });
      return flow.map('weigh', rows, weigh, { onError: 'deadLetter' });
    }),

  union: (site: Site) =>
    pipeline('union', (flow, input) => {
      const merged = flow.union('merged', [
        flow.step('one', input, workOnRows(site, 'one')),
        flow.step('broken', input, workOnRows(site, 'broken', { fails: untilReplayed })),
        flow.step('two', input, workOnRows(site, 'two')),
      ]);
      return flow.step('rank', merged, work(site, 'rank', { unit: byRevision }), { onReplay: 'rerun' });
    }),

  timein: (site: Site) =>
    pipeline('timein', (flow, input) => {
      const missed = flow.timein('missed', 500, {
        primary: (inner) => inner.step('hangs', input, hang(site)),
        fallback: (inner) => inner.step('cached', input, work(site, 'cached')),
      });
      return flow.timein('met', 1000 * hourMs, {
        primary: (inner) => inner.step('fresh', missed, work(site, 'fresh')),
        fallback: (inner) => inner.step('stale', missed, work(site, 'stale')),
      });
    }),

  loop: (site: Site) =>
    pipeline('loop', (flow, input: Ref<Row>) => {
      const round = work<Row>(site, 'round', { unit: byRow });
      const advance = async (state: Row, ctx: Context) => ({ ...(await round(state, ctx)), n: state.n + 1 });
      return flow.loop('rounds', input, (inner, state) => ({ next: inner.step('round', state, advance) }), { times: 3 })
        .state;
    }),

  limited: (site: Site) =>
    pipeline('limited', (flow, rows: Ref<Row[]>) =>
      flow.map('call', rows, work<Row>(site, 'call', { unit: byRow, longestMs: 50 }), {
        chunkSize: 2,
        rateLimit: { key: 'api', perSecond: 5 },
      }),
    ),

  parent: (site: Site) => {
    const child = pipeline('child', (flow, input) => flow.step('inner', input, work(site, 'inner')));
    return pipeline('parent', (flow, input) => {
      const first = flow.step('first', input, work(site, 'first'));
      return { first, child: flow.call('child', child, first, { async: true }) };
    });
  },
};

export type PipelineName = keyof typeof builders;

/** Each worker has its own, so that its handlers stop when it does. */
export function buildPipelines(names: readonly PipelineName[], site: Site): Pipeline[] {
  return names.map((name) => builders[name](site) as Pipeline);
}

import { pipeline, retry, type Context, type Flow, type Pipeline, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, type Site } from '../support/harness.ts';
import { aMoment, anHour, eventually, fail, fault, gate, hanging, upTo } from './helpers.ts';

type Rows = Ref<number[]>;
type Work = <T>(value: T) => Promise<T>;
type Body = (flow: Flow, rows: Rows, work: Work) => Rows;

/** Holds every call until it is released, and counts those that it has at once. */
class Crowd {
  peak = 0;
  private size = 0;
  private readonly released = gate();

  readonly work: Work = async (value) => {
    this.peak = Math.max(this.peak, ++this.size);
    await this.released.opened;
    this.size--;
    return value;
  };

  /** Releases the calls once there are `size` of them, and no more have come. */
  async releaseAt(size: number): Promise<void> {
    await eventually(() => expect(this.size).toBeGreaterThanOrEqual(size));
    await aMoment();
    this.released.open();
  }
}

/** Runs `rows` through `body`, on two workers, and requires that it makes `calls` calls at once and never more. */
async function expectPeak(site: Site, body: Body, calls: number, rows = upTo(24)): Promise<void> {
  const crowd = new Crowd();
  const p = pipeline('p', (flow, input: Rows) => body(flow, input, crowd.work));
  const [runtime] = await Promise.all([site.worker([p]), site.worker([p])]);

  const [{ value }] = await Promise.all([runtime.run(p, rows), crowd.releaseAt(calls)]);

  expect(value).toEqual(rows);
  expect(crowd.peak).toBe(calls);
}

function pipelineOf(name: string, body: Body, work: Work): Pipeline<number[], number[]> {
  return pipeline(name, (flow, rows: Rows) => body(flow, rows, work));
}

function inPartitions(body: Body, size = 6, name = 'inner'): Body {
  return (flow, rows, work) => flow.partition('parts', rows, pipelineOf(name, body, work), { size });
}

const three = { concurrency: 3 };
const map: Body = (flow, rows, work) => flow.map('n', rows, work<number>, three);
const keyed = (flow: Flow, rows: Rows) => flow.map('keyed', rows, (id) => ({ id }));
const ids = (flow: Flow, rows: Ref<{ id: number }[]>) => flow.map('ids', rows, ({ id }) => id);
const lookup = { ...three, on: 'id', as: 'found', type: 'inner' } as const;

const nodes: Record<string, Body> = {
  'a map': map,
  'a batch map': (flow, rows, work) => flow.mapBatches('n', rows, work<number[]>, { ...three, batchSize: 1 }),
  'a join': (flow, rows, work) => ids(flow, flow.join('n', keyed(flow, rows), work<number>, lookup)),
  'a vector join': (flow, rows, work) =>
    ids(
      flow,
      flow.vectorJoin('n', keyed(flow, rows), (id: number) => work([id]), { ...lookup, k: 1 }),
    ),
  'a partition': (flow, rows, work) => flow.partition('n', rows, work<number[]>, { ...three, size: 1 }),
  'a partition that runs a pipeline': (flow, rows, work) =>
    flow.partition(
      'n',
      rows,
      pipelineOf('part', (f, part) => f.step('s', part, work<number[]>), work),
      { ...three, size: 1 },
    ),
};

const places: Record<string, Body> = {
  'partitions of partitions': inPartitions(inPartitions(map), 12, 'outer'),
  'partitions of one row each': inPartitions(map, 1),
  'a loop in each partition': inPartitions(
    (flow, rows, work) => flow.loop('l', rows, (f, state) => ({ next: map(f, state, work) }), { times: 2 }).state,
  ),
  'a call in each partition': inPartitions((flow, rows, work) => flow.call('c', pipelineOf('called', map, work), rows)),
  'two calls of one pipeline': (flow, rows, work) => {
    const called = pipelineOf('called', map, work);
    flow.call('other', called, rows);
    return flow.call('c', called, rows);
  },
};

onBothEngines('Concurrency', (it) => {
  it.for(Object.entries(nodes))('bounds %s in all partitions together', ([, node], { site }) =>
    expectPeak(site, inPartitions(node), 3),
  );

  it.for(Object.entries(places))('bounds a map in %s', ([, place], { site }) => expectPeak(site, place, 3));

  it('bounds each node apart from the others', ({ site }) =>
    expectPeak(site, (flow, rows, work) => (flow.map('other', rows, work, three), map(flow, rows, work)), 6));

  it('leaves each partition the default to itself', ({ site }) =>
    expectPeak(
      site,
      inPartitions((flow, rows, work) => flow.mapBatches('n', rows, work<number[]>, { batchSize: 1 }), 20),
      32,
      upTo(40),
    ));

  it('bounds each run apart from the others', async ({ site }) => {
    const crowd = new Crowd();
    const p = pipelineOf('p', map, crowd.work);
    const runtime = await site.worker([p]);

    await Promise.all([runtime.run(p, upTo(12)), runtime.run(p, upTo(12)), crowd.releaseAt(6)]);

    expect(crowd.peak).toBe(6);
  });

  it('gives the turn of a row that waits for its retry to another partition', async ({ site }) => {
    const called = new Set<number>();
    const work = (n: number): number => (called.add(n), fail(fault('network')));
    const inner = pipeline('inner', (flow, rows: Rows) =>
      flow.map('n', rows, work, { concurrency: 1, ...retry.fixed(1, anHour) }),
    );
    const p = pipeline('p', (flow, rows: Rows) => flow.partition('parts', rows, inner, { size: 1 }));

    await (await site.worker([p])).submit(p, upTo(3));

    await eventually(() => expect(called).toEqual(new Set([1, 2, 3])));
  });

  it('gives the turn of an abandoned call to another partition', async ({ site }) => {
    const stuck = hanging();
    const work = (n: number, ctx: Context) => (n === 1 ? stuck.handler(n, ctx) : n);
    const inner = pipeline('inner', (flow, rows: Rows) => {
      const ready = flow.step('ready', rows, async (part) => (part[0] === 1 ? part : stuck.started.then(() => part)));
      return flow.timein('box', anHour, {
        primary: (f) => {
          f.step('check', ready, async (part) =>
            part[0] === 1 ? stuck.started.then(() => fail(fault('network'))) : part,
          );
          return f.map('n', ready, work, { concurrency: 1 });
        },
        fallback: (f) => f.step('none', ready, (): number[] => []),
      });
    });
    const p = pipeline('p', (flow, rows: Rows) => flow.partition('parts', rows, inner, { size: 1 }));

    expect((await site.run(p, upTo(3))).value).toEqual([2, 3]);
  });
});

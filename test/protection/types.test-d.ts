import { retry, type Flow, type RateLimit, type Ref } from 'spillway';
import { describe, expectTypeOf, it } from 'vitest';

type Film = { id: number; title: string };

declare const flow: Flow;
declare const film: Ref<Film>;
declare const films: Ref<Film[]>;
declare const embed: (texts: string[]) => Promise<number[][]>;

const quota = { key: 'tokens', perMinute: 1000 };

describe("A limit's cost", () => {
  it('gets what the handler gets, with no annotation', () => {
    flow.step('a', film, ({ id }) => id, { rateLimit: { ...quota, cost: ({ title }) => title.length } });
    flow.map('b', films, ({ id }) => id, { rateLimit: { ...quota, cost: ({ title }) => title.length } });
    flow.filter('c', films, (title) => title > 'a', { on: 'title', rateLimit: { ...quota, cost: (t) => t.length } });
    flow.flatMap('d', films, (row) => [row], { rateLimit: [{ ...quota, cost: ({ id }) => id }] });
    flow.sink('e', films, () => undefined, { rateLimit: { ...quota, cost: (rows) => rows[0]?.id ?? 0 } });
    flow.partition('f', films, (rows) => rows, { size: 2, rateLimit: { ...quota, cost: (rows) => rows[0]?.id ?? 0 } });
    flow.vectorJoin('g', films, () => [{ near: 1 }], {
      on: 'title',
      type: 'left',
      k: 1,
      rateLimit: { ...quota, cost: (title) => title.length },
    });
  });

  it('leaves the type of the result as it is', () => {
    const vectors = flow.mapBatches('a', films, embed, {
      ...retry.exponential(2),
      on: 'title',
      as: 'vector',
      onError: 'ignore',
      rateLimit: [
        { key: 'requests', perSecond: 10 },
        { ...quota, cost: (titles) => titles.join('').length },
      ],
    });
    const id = flow.step('b', film, (row) => row.id, {
      onError: 'ignore',
      rateLimit: { ...quota, cost: (row) => row.id },
    });

    expectTypeOf(vectors).toEqualTypeOf<Ref<{ id: number; title: string; vector: number[] | null }[]>>();
    expectTypeOf(id).toEqualTypeOf<Ref<number | null>>();
  });

  it('can be declared apart, and must fit the node', () => {
    const tokens: RateLimit<string[]> = { ...quota, cost: (texts) => texts.length };
    const plain: RateLimit = { key: 'requests', perSecond: 10 };

    flow.mapBatches('a', films, embed, { on: 'title', rateLimit: [tokens, plain] });
    flow.join('b', films, () => ({ year: 1 }), {
      on: 'title',
      type: 'left',
      rateLimit: { ...quota, cost: (title: string) => title.length },
    });
    // @ts-expect-error -- a map's handler gets one row
    flow.map('c', films, ({ id }) => id, { rateLimit: tokens });
    // @ts-expect-error -- a limit has one window
    flow.map('d', films, ({ id }) => id, { rateLimit: { key: 'both', perSecond: 1, perMinute: 60 } });
  });
});

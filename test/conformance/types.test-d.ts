import {
  param,
  pipeline,
  retry,
  wrap,
  type Captured,
  type Flow,
  type Loss,
  type Pipeline,
  type Ref,
  type Runtime,
} from 'spillway';
import { describe, expectTypeOf, it } from 'vitest';
import { z } from 'zod';

type Film = { id: number; title: string };

declare const flow: Flow;
declare const runtime: Runtime;
declare const id: Ref<number>;
declare const flag: Ref<boolean>;
declare const films: Ref<Film[]>;
declare const stream: AsyncIterable<Film>;
declare const titles: Pipeline<Film[], string[]>;
declare const length: (text: string) => Promise<number>;

describe('Types flow from handler to handler', () => {
  it('through steps, objects of refs and promises, to the result of a run', async () => {
    const p = pipeline('p', (f, n: Ref<number>) => {
      const text = f.step('text', n, (value) => value.toFixed());
      return { both: f.step('both', { n, size: f.step('size', text, length) }, (value) => value.n > value.size), text };
    });

    expectTypeOf((await runtime.run(p, 1)).value).toEqualTypeOf<{ both: boolean; text: string }>();
  });

  it('from an input schema', () => {
    const p = pipeline({ name: 'p', input: z.object({ limit: z.number().default(5) }) }, (f, query) =>
      f.step('a', query, ({ limit }) => limit),
    );

    expectTypeOf(p).toEqualTypeOf<Pipeline<{ limit?: number | undefined }, number>>();
  });

  it('through maps, with on, as and by', () => {
    expectTypeOf(flow.map('m', films, (film) => film.title)).toEqualTypeOf<Ref<string[]>>();
    expectTypeOf(flow.map('m', films, length, { on: 'title', as: 'size' })).toEqualTypeOf<
      Ref<{ id: number; title: string; size: number }[]>
    >();
    expectTypeOf(flow.map('m', { films, id }, (value) => value.films.id === value.id, { by: 'films' })).toEqualTypeOf<
      Ref<boolean[]>
    >();
    expectTypeOf(flow.mapBatches('m', films, (ids) => ids.map((n) => n.toFixed()), { on: 'id' })).toEqualTypeOf<
      Ref<string[]>
    >();
  });

  it('through filters, flat maps and sinks', () => {
    expectTypeOf(flow.filter('f', films, (title) => title.length, { on: 'title' })).toEqualTypeOf<typeof films>();
    const titles = flow.map('m', films, (film) => film.title, { onError: 'ignore' });
    expectTypeOf(flow.filter('f', titles, (title) => title !== null)).toEqualTypeOf<Ref<string[]>>();
    expectTypeOf(flow.flatMap('f', films, (film) => film.title.split(' '))).toEqualTypeOf<Ref<string[]>>();
    expectTypeOf(flow.flatMap('f', films, (title) => title.split(' '), { on: 'title', as: 'word' })).toEqualTypeOf<
      Ref<{ id: number; title: string; word: string }[]>
    >();
    expectTypeOf(flow.sink('s', films, (batch) => batch[0]?.id)).toEqualTypeOf<Ref<{ written: number }>>();
  });

  it('through partitions, calls and unions', () => {
    expectTypeOf(
      flow.partition('p', films, (part) => part.map((film) => film.id), { size: param('size', 5) }),
    ).toEqualTypeOf<Ref<number[]>>();
    expectTypeOf(flow.partition('p', films, titles, { size: id })).toEqualTypeOf<Ref<string[]>>();
    expectTypeOf(flow.call('c', titles, films, { async: true })).toEqualTypeOf<Ref<string>>();
    expectTypeOf(flow.union('u', [films, flow.call('c', titles, films)])).toEqualTypeOf<Ref<(Film | string)[]>>();
    expectTypeOf(flow.union('u', [films, films], { merge: ([a, b]) => a.length + b.length })).toEqualTypeOf<
      Ref<number>
    >();
  });

  it('through sources, reduces, classes, loops and captures', () => {
    class Model {
      run(film: Film): boolean {
        return film.id > 0;
      }
    }

    expectTypeOf(flow.source('s', id, () => stream)).toEqualTypeOf<Ref<Film[]>>();
    expectTypeOf(flow.reduce('r', films, (total, film) => total + film.id, 0)).toEqualTypeOf<Ref<number>>();
    expectTypeOf(flow.map('m', films, Model)).toEqualTypeOf<Ref<boolean[]>>();
    expectTypeOf(flow.loop('l', id, (_, next) => ({ next, emit: films }))).toEqualTypeOf<{
      readonly rows: Ref<Film[]>;
      readonly state: Ref<number>;
    }>();
    expectTypeOf(flow.capture('c', () => id)).toEqualTypeOf<{
      readonly value: Ref<number>;
      readonly errors: Ref<Captured[]>;
    }>();
    expectTypeOf(flow.losses(films)).toEqualTypeOf<Ref<Loss[]>>();
  });
});

describe('Null appears where a policy nulls', () => {
  it('in a step', () => {
    expectTypeOf(flow.step('a', id, Math.abs, { onError: 'ignore' })).toEqualTypeOf<Ref<number | null>>();
    expectTypeOf(flow.step('a', id, Math.abs, { logOn: [TypeError] })).toEqualTypeOf<Ref<number | null>>();
    expectTypeOf(flow.step('a', id, Math.abs, { ...retry.fixed(1), onError: 'deadLetter' })).toEqualTypeOf<
      Ref<number | null>
    >();
    expectTypeOf(flow.step('a', id, wrap(Math.abs, { ignoreOn: ['network'] }))).toEqualTypeOf<Ref<number | null>>();
  });

  it('and not under retries alone', () => {
    expectTypeOf(flow.step('a', id, Math.abs, retry.transient(retry.jittered(3)))).toEqualTypeOf<Ref<number>>();
    expectTypeOf(flow.step('a', id, Math.abs, { onError: 'retry', maxRetries: 1 })).toEqualTypeOf<Ref<number>>();
  });

  it('in a row or its column, but not for a row that is held out', () => {
    expectTypeOf(flow.map('m', films, (film) => film.id, { onError: 'log' })).toEqualTypeOf<Ref<(number | null)[]>>();
    expectTypeOf(flow.map('m', films, length, { on: 'title', as: 'id', onError: 'ignore' })).toEqualTypeOf<
      Ref<{ title: string; id: number | null }[]>
    >();
    expectTypeOf(flow.map('m', films, (film) => film.id, { onError: 'deadLetter' })).toEqualTypeOf<Ref<number[]>>();
  });

  it('in a left join, and not in an inner one', () => {
    const rate = (key: number): { stars: number } | undefined => ({ stars: key });

    expectTypeOf(flow.join('j', films, rate, { on: 'id', type: 'inner' })).toEqualTypeOf<
      Ref<{ id: number; title: string; stars: number }[]>
    >();
    expectTypeOf(flow.join('j', films, rate, { on: 'id', type: 'left' })).toEqualTypeOf<
      Ref<{ id: number; title: string; stars: number | null }[]>
    >();
  });
});

describe('Wrong wiring does not compile', () => {
  it('T6: the two sides of a timein or a when must fit each other', () => {
    expectTypeOf(flow.timein('t', 5, { primary: () => films, fallback: () => films })).toEqualTypeOf<Ref<Film[]>>();
    // @ts-expect-error A number is not a list of films.
    flow.timein('t', 5, { primary: () => films, fallback: () => id });
    // @ts-expect-error A number is not a list of films.
    flow.when('w', flag, { ifTrue: () => films, ifFalse: () => id });
  });

  it('a handler must take what its input gives', () => {
    expectTypeOf(flow.step('a', id, Math.abs)).toEqualTypeOf<Ref<number>>();
    // @ts-expect-error The handler takes text.
    flow.step('a', id, length);
    // @ts-expect-error The input may be null.
    flow.step('b', flow.step('a', id, Math.abs, { onError: 'ignore' }), Math.abs);
    // @ts-expect-error The pipeline takes films.
    flow.call('c', titles, id);
    // @ts-expect-error The next state is not a number.
    flow.loop('l', id, () => ({ next: films }));
  });

  it('a node on rows needs rows, and columns that they have', () => {
    expectTypeOf(flow.union('u', [films])).toEqualTypeOf<Ref<Film[]>>();
    // @ts-expect-error A number is not rows.
    flow.union('u', [films, id]);
    // @ts-expect-error A number is not rows.
    flow.partition('p', id, (part) => part, { size: 1 });
    // @ts-expect-error A number is not rows.
    flow.map('m', id, (row) => row);
    // @ts-expect-error With two inputs, by must say which is cut.
    flow.partition('p', { films, id }, () => [1], { size: 1 });
    // @ts-expect-error Films have no such column.
    flow.map('m', films, length, { on: 'name' });
    // @ts-expect-error A join needs its type.
    flow.join('j', films, Math.abs, { on: 'id', as: 'n' });
  });

  it('options must exist and fit', () => {
    expectTypeOf(flow.step('a', id, Math.abs, { timeoutMs: id })).toEqualTypeOf<Ref<number>>();
    // @ts-expect-error There is no such action.
    flow.step('a', id, Math.abs, { onError: 'skip' });
    // @ts-expect-error There is no such option.
    flow.step('a', id, Math.abs, { timeout: 5 });
    // @ts-expect-error A condition is a boolean.
    flow.when('w', id, { ifTrue: () => id, ifFalse: () => id });
  });

  it('a run takes the input of its pipeline, or a stream of its rows', async () => {
    expectTypeOf((await runtime.run(titles, stream)).value).toEqualTypeOf<string[]>();
    // @ts-expect-error The pipeline takes films.
    await runtime.run(titles, [1]);
  });
});

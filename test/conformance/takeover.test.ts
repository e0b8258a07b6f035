import { pipeline, retry, type Context, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines } from '../support/harness.ts';
import { eventually, fail, fault, hanging, lost, refusing, refusingRow, throwing, upTo } from './helpers.ts';

type Rows = Ref<number[]>;
type Hook = (label: string, ctx: Context) => Promise<void>;

/** One chain through every sort of node. Its three letters heal on a replay. `hook` comes before each labelled call. */
function everything(hook: Hook) {
  const at =
    <I, O>(
      label: string,
      work: (value: I, ctx: Context) => O,
      when: (value: I, ctx: Context) => boolean = () => true,
    ) =>
    async (value: I, ctx: Context): Promise<O> => {
      if (when(value, ctx)) await hook(label, ctx);
      return work(value, ctx);
    };
  const pass = (label: string) => at(label, (rows: number[]) => rows);
  const atFirst =
    <T>(work: (value: T) => T) =>
    (value: T, ctx: Context): T =>
      ctx.revision === 1 ? work(value) : value;
  const rerun = { onReplay: 'rerun' } as const;
  const child = pipeline('child', (_, rows: Rows) => rows);
  const inner = pipeline('inner', (flow, rows: Rows) => flow.step('a', rows, pass('called'), rerun));

  return pipeline('p', (flow, count: Ref<number>) => {
    const read = flow.source('read', count, async function* (n, ctx) {
      yield* upTo(n - 1);
      await hook('source', ctx);
      yield n;
    });
    const after = flow.call('later', child, read, { async: true });
    const flaky = (n: number, ctx: Context): number =>
      n === 3 && ctx.attempt === 1 ? fail(fault('network')) : atFirst(refusingRow(1))(n, ctx);
    const mapped = flow.map(
      'map',
      read,
      at('row retry', flaky, (_, ctx) => ctx.attempt === 2),
      { ...retry.transient(retry.fixed(1, 1)), onError: 'deadLetter', after },
    );
    const batched = flow.mapBatches(
      'batches',
      mapped,
      at('bisect', refusing(2), (batch) => batch.length === 1),
      { bisect: true, onError: 'ignore' },
    );
    const present = flow.step('present', batched, (rows) => rows.filter((row) => row !== null), rerun);
    const keyed = flow.map('keyed', present, (id) => ({ id }));
    const joined = flow.join(
      'join',
      keyed,
      at('lookup', atFirst(refusingRow(4)), (id) => id === 5),
      { on: 'id', as: 'match', type: 'inner' },
    );
    const ids = flow.map('ids', joined, ({ match }) => match);
    const guarded = flow.capture('guard', (f) => f.step('a', f.map('m', ids, refusingRow(6)), pass('capture'), rerun));
    const boxed = flow.timein('box', 0, {
      primary: (f) => f.step('primary', count, at('primary', throwing())),
      fallback: (f) =>
        f.step(
          'fallback',
          count,
          at('fallback', () => [0]),
        ),
      after: read,
    });
    const branch = flow.step('branch', boxed, (_, ctx) => atFirst(refusing(9))([9], ctx));
    const merged = flow.union('all', [flow.call('sub', inner, guarded.value), branch, boxed], { order: 'concat' });
    const { state } = flow.loop(
      'loop',
      merged,
      (f, rows) => ({
        next: f.map(
          'grow',
          rows,
          at(
            'round',
            (n: number) => n * 10,
            (_, ctx) => ctx.path.includes('/2/'),
          ),
        ),
      }),
      { times: 2 },
    );
    const add = async (total: number, n: number, ctx: Context): Promise<number> => (
      await hook('reduce', ctx),
      total + n
    );
    return {
      rows: state,
      total: flow.reduce('sum', state, add, 0),
      caught: flow.map('caught', guarded.errors, ({ input }) => input),
    };
  });
}

const unhooked = (): ReturnType<typeof everything> => everything(() => Promise.resolve());

/** A pipeline that hangs at `label` in that revision, and the promise that it has got there. */
function stoppingAt(label: string, revision: number): [ReturnType<typeof everything>, Promise<void>] {
  const { handler, started } = hanging();
  return [
    everything(async (now, ctx) => (now === label && ctx.revision === revision ? handler(null, ctx) : undefined)),
    started,
  ];
}

const lasting = ['p/batches ignored 1', 'p/box fallback 1', 'p/guard/m captured 1'];

onBothEngines('Takeover', (it) => {
  it.for(['source', 'row retry', 'bisect', 'lookup', 'capture', 'primary', 'fallback', 'called', 'round', 'reduce'])(
    'R1: a run that changes hands at %s has the same result, losses, letters and child run',
    async (label, { site }) => {
      const [stopping, stopped] = stoppingAt(label, 1);
      const old = await site.worker([stopping]);
      const id = await old.submit('p', 7);
      await stopped;
      await old.close();

      const heir = await site.worker([unhooked()]);
      const result = await heir.result(id);

      expect(result.value).toEqual({ rows: [300, 500, 700, 0], total: 1500, caught: [6] });
      expect(lost(result)).toEqual([...lasting, 'p/branch branch 1', 'p/join key 1', 'p/map deadLetter 1'].sort());
      expect((await site.letters()).map(({ input, failures }) => [input, failures.length])).toEqual([
        [[0], 1],
        [4, 1],
        [1, 1],
      ]);
      await eventually(async () => expect((await heir.runs({ pipeline: 'child' })).items).toHaveLength(1));
    },
  );

  it.for(['bisect', 'capture', 'called', 'round', 'reduce'])(
    'D6: a replay that changes hands at %s heals the run in one revision',
    async (label, { site }) => {
      const [stopping, stopped] = stoppingAt(label, 2);
      const old = await site.worker([stopping]);
      const { id } = await old.run('p', 7);
      const replay = (await site.client()).deadLetters.replay({ run: id });
      await Promise.race([stopped, replay]);
      await old.close();

      await site.worker([unhooked()]);
      const [healed = { losses: [] }] = await replay;

      expect(healed).toMatchObject({
        revision: 2,
        value: { rows: [100, 300, 400, 500, 700, 900, 0], total: 2900, caught: [6] },
      });
      expect(lost(healed)).toEqual(lasting);
      expect(await site.letters()).toEqual([]);
    },
  );
});

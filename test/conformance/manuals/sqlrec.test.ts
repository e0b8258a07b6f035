import { param, pipeline, type Context, type Dynamic, type Ref } from 'spillway';
import { expect } from 'vitest';
import { onBothEngines, runError } from '../../support/harness.ts';
import { aMoment, anHour, fail, fault, hang, lost, refusing, upTo } from '../helpers.ts';

type Items = Ref<number[]>;

/** A ranking service whose mood is a param of the run. */
async function rankRemotely(items: number[], ctx: Context): Promise<number[]> {
  const mood = ctx.get('service', 'well');
  if (mood === 'broken') throw fault('network');
  await (mood === 'stuck' ? hang(items, ctx) : aMoment());
  return items.toReversed();
}

const ranking = (ms: Dynamic<number>) =>
  pipeline('rank', (flow, items: Items) =>
    flow.timein('result', ms, { primary: (f) => f.step('remote', items, rankRemotely), fallback: () => items }),
  );

const recall = (lenient: string) =>
  pipeline('recall', (flow, user: Ref<string>) => {
    flow.set('IGNORE_UNION_EXCEPTION', lenient);
    return flow.union('all', [
      flow.step('similar', user, (): string[] => fail(fault('network'))),
      flow.step('popular', user, () => ['Up', 'Jaws']),
    ]);
  });

const enrich = (lenient: string) =>
  pipeline('enrich', (flow, users: Ref<{ user: string; item: number }[]>) => {
    flow.set('IGNORE_JOIN_QUERY_EXCEPTION', lenient);
    return flow.join('features', users, (item) => (item === 2 ? fail(fault('timeout')) : { category: 'drama' }), {
      on: 'item',
      type: 'left',
    });
  });

const rankPart = pipeline('rank part', (flow, items: Items) => flow.step('score', items, refusing(150)));
const inParts = (size: Dynamic<number>, lenient?: string) =>
  pipeline('ranked', (flow, items: Items) => {
    if (lenient) flow.set('IGNORE_PARTITION_EXCEPTION', lenient);
    return flow.partition('parts', items, rankPart, { size });
  });

onBothEngines('SQLRec', (it) => {
  it.for(['stuck', 'broken'])(
    'a ranking service that is %s gives way to the local order within a 100 ms box',
    async (service, { site }) => {
      expect(await site.run(ranking(100), [1, 2], { params: { service } })).toMatchObject({
        status: 'degraded',
        value: [1, 2],
      });
    },
  );

  it('the time comes from a variable, or from its default of 80 ms', async ({ site }) => {
    const runtime = await site.worker([ranking(param('rank_timeout_ms', 80))]);

    expect((await runtime.run('rank', [1, 2], { params: { rank_timeout_ms: String(anHour) } })).value).toEqual([2, 1]);
    expect((await runtime.run('rank', [1, 2], { params: { service: 'stuck' } })).value).toEqual([1, 2]);
  });

  it('the time comes from a table of settings, and either side can be the returned result', async ({ site }) => {
    const p = pipeline('rank', (flow, items: Items) => {
      const cached = flow.step('cached', items, () => [7]);
      return flow.timein(
        'result',
        flow.step('settings', items, () => 50),
        { primary: (f) => f.step('remote', items, rankRemotely), fallback: () => cached },
      );
    });

    expect((await site.run(p, [1, 2], { params: { service: 'stuck' } })).value).toEqual([7]);
  });

  it('a time of 0 waits for a slow service, and still replaces a broken one', async ({ site }) => {
    const runtime = await site.worker([ranking(0)]);

    expect((await runtime.run('rank', [1, 2])).value).toEqual([2, 1]);
    expect((await runtime.run('rank', [1, 2], { params: { service: 'broken' } })).value).toEqual([1, 2]);
  });

  it('recall goes on with the source that works', async ({ site }) => {
    expect((await site.run(recall('true'), 'ada')).value).toEqual(['Up', 'Jaws']);
  });

  it('recall fails with the union switch off', async ({ site }) => {
    expect((await site.fail(recall('false'), 'ada')).failure.path).toBe('recall/similar');
  });

  it('a left join gives a null category to the user whose item could not be read', async ({ site }) => {
    const { value } = await site.run(enrich('true'), [
      { user: 'ada', item: 1 },
      { user: 'bo', item: 2 },
    ]);

    expect(value).toEqual([
      { user: 'ada', item: 1, category: 'drama' },
      { user: 'bo', item: 2, category: null },
    ]);
  });

  it('the join fails with its switch off', async ({ site }) => {
    expect((await site.fail(enrich('false'), [{ user: 'bo', item: 2 }])).failure.kind).toBe('timeout');
  });

  it.for([undefined, 'false'])(
    'one bad partition of 100 items fails the call (switch: %s)',
    async (lenient, { site }) => {
      expect((await site.fail(inParts(100, lenient), upTo(250))).failure.path).toBe('ranked/parts/1/score');
    },
  );

  it('with the partition switch on, the rest is kept, at a size from a variable or its default', async ({ site }) => {
    const runtime = await site.worker([inParts(param('partition_size', 100), 'true')]);

    expect(lost(await runtime.run('ranked', upTo(250)))).toEqual(['ranked/parts/1 partition 100']);
    expect((await runtime.run('ranked', upTo(250), { params: { partition_size: '50' } })).value).toHaveLength(200);
    expect((await runError(runtime.run('ranked', [150]))).failure.causes).toHaveLength(1);
    expect((await runtime.run('ranked', [])).value).toEqual([]);
  });

  it('a size from a variable that has no default and is not set is an error', async ({ site }) => {
    expect((await site.fail(inParts(param('partition_size'), 'true'), [1])).message).toContain("'partition_size'");
  });

  it('a partitioned call in the background does not fail its caller', async ({ site }) => {
    const p = pipeline('request', (flow, items: Items) =>
      flow.call('background', inParts(100), items, { async: true }),
    );
    const runtime = await site.worker([p]);

    const { status, value } = await runtime.run(p, upTo(250));

    expect(status).toBe('succeeded');
    expect((await runError(runtime.result(value))).failure.message).toBe('bad 150');
  });
});

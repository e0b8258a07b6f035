import { explain, param, pipeline, retry, type Explanation, type Pipeline, type Ref } from 'spillway';
import { expect, it, onTestFinished, vi } from 'vitest';

const rows = (): number[] => [1];

function at({ nodes }: Explanation, path: string) {
  return nodes.find((node) => node.path === path);
}

const feed = pipeline({ name: 'feed', params: { patience: 300 } }, (flow, user: Ref<unknown>) => {
  const hot = flow.step('hot', user, rows, { ...retry.exponential(2, 100), timeoutMs: 50 });
  const near = flow.step('near', user, rows, {
    timeoutMs: 80,
    hedgeAfterMs: 20,
    rateLimit: { key: 'db', perSecond: 9 },
  });
  const all = flow.union('all', [hot, near]);
  return flow.timein('ranked', param('patience'), {
    primary: (f) => f.partition('model', all, rows, { size: 10, ignoreFailures: true, minSuccess: '95%' }),
    fallback: (f) => f.step('plain', all, rows, { timeoutMs: 5 }),
  });
});

it('gives the fate of each node, the worst-case time and the single points of failure', async () => {
  const explanation = await explain(feed);
  expect(explanation).toMatchObject({ worstCase: { ms: 450 + 300 + 5 }, singlePoints: ['feed/ranked/plain'] });
  const inUnion = { status: 'degraded', loss: 'branch', by: ['feed/all'], fallsShort: [] };
  expect(at(explanation, 'feed/hot')).toEqual({
    path: 'feed/hot',
    kind: 'step',
    reads: ['feed'],
    timeoutMs: 50,
    worstCase: { ms: 450 },
    fails: { kind: 'network', retries: 2, afterMs: 300, ...inUnion },
    timesOut: { kind: 'timeout', retries: 2, afterMs: 450, ...inUnion },
  });
  expect(at(explanation, 'feed/near')).toMatchObject({ hedgeAfterMs: 20, rateLimit: { key: 'db', perSecond: 9 } });
  expect(at(explanation, 'feed/ranked/model')).toMatchObject({
    side: 'primary',
    fails: { loss: 'partition', by: ['feed/ranked/model'] },
    allFail: { fallsShort: ['feed/ranked/model'], loss: 'fallback', by: ['feed/ranked'] },
    timesOut: { cutShortBy: 'feed/ranked', afterMs: 300, loss: 'fallback' },
  });
});

it('counts params before the environment, and refuses one that does not parse', async () => {
  vi.stubEnv('IGNORE_UNION_EXCEPTION', 'false');
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await explain(feed)).singlePoints).toEqual(['feed/hot', 'feed/near', 'feed/ranked/plain']);
  expect(await explain(feed, { params: { IGNORE_UNION_EXCEPTION: true, patience: '0' } })).toMatchObject({
    singlePoints: ['feed/ranked/plain'],
    worstCase: { unbounded: 'feed/ranked/model has any number of rows, and no deadlineMs' },
  });
  await expect(explain(feed, { params: { patience: 'long' } })).rejects.toThrow(
    "from the param 'patience', ms is 'long'",
  );
  await expect(explain(feed, { param: {} } as object)).rejects.toThrow("Did you mean 'params'?");
  await expect(explain('feed' as unknown as Pipeline)).rejects.toThrow("explain: 'feed' is not a pipeline.");
});

it('says what is known only at run time, and that a child run fails alone', async () => {
  const p = pipeline('p', (flow, input: Ref<number>) => {
    flow.call('later', feed, input, { async: true });
    flow.call('named', 'feed', input);
    return flow.call('picked', param('which'), flow.step('timed', input, rows, { timeoutMs: input }));
  });
  const explanation = await explain(p, { pipelines: [feed] });
  expect(at(explanation, 'p/later')?.fails?.status).toBe('succeeded');
  expect(at(explanation, 'p/named/hot')?.fails?.by).toEqual(['p/named/all']);
  expect(at(explanation, 'p/timed')).toMatchObject({ unknown: ['timeoutMs'], timesOut: { status: 'failed' } });
  expect(at(explanation, 'p/picked')).toMatchObject({ unknown: ['pipeline'], fails: { status: 'failed' } });
});

it('follows neither every route through a graph, every call, nor each of a billion retries', async () => {
  const ladder = pipeline('ladder', (flow, input: Ref) => {
    let [a, b] = [input, input];
    for (let n = 0; n < 5000; n++) [a, b] = [b, flow.step(`s${n}`, { a, b }, rows, { timeoutMs: 1 })];
    return flow.union('all', [b as Ref<number[]>, flow.step('other', input, rows, { timeoutMs: 1 })]);
  });
  expect(await explain(ladder)).toMatchObject({ worstCase: { ms: 5000 }, singlePoints: [] });

  let doubling: Pipeline<unknown> = pipeline('p0', (flow, input: Ref) =>
    flow.step('work', input, rows, { timeoutMs: 1, ...retry.fixed(1e9, 1) }),
  );
  expect(at(await explain(doubling), 'p0/work')?.timesOut).toMatchObject({ retries: 1e9, afterMs: 2e9 + 1 });
  doubling = pipeline('p0', (flow, input: Ref) => flow.step('work', input, rows, { timeoutMs: 1 }));
  for (let n = 1; n <= 40; n++) {
    const inner = doubling;
    doubling = pipeline(`p${n}`, (flow, input: Ref) => flow.call('b', inner, flow.call('a', inner, input)));
  }
  const explanation = await explain(doubling);
  expect(explanation.worstCase).toEqual({ ms: 2 ** 40 });
  expect(at(explanation, 'p40/b')).toMatchObject({ isFolded: true, fails: { status: 'failed' } });
});

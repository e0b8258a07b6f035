import { explain, pipeline, retry, type ExplainOptions, type Flow, type Pipeline, type Ref } from 'spillway';
import { expect, it } from 'vitest';
import { outcomeOf } from '../property/observe.ts';
import { open } from './open.ts';

const rows = (): number[] => [1];

/** `slow` gives null after a second of retries. `ranked` reads it from inside its primary, and so starts without it. */
function waiting(flow: Flow, limits: { deadlineMs?: number; reserveMs?: number }) {
  const slow = flow.step('slow', {}, rows, { ...retry.fixed(4, 250), onError: 'ignore' });
  return flow.timein('ranked', 50, {
    ...limits,
    primary: (f) => f.step('model', slow, rows),
    fallback: (f) => f.step('plain', {}, rows),
  });
}

/** What explain says of a failure of the node, and what a run then does. */
async function bothOf(p: Pipeline<unknown>, path: string, options: Pick<ExplainOptions, 'deadlineMs'> = {}) {
  const { nodes, singlePoints } = await explain(p, options);
  const runtime = await open({ pipelines: [p], now: 0 });
  const { status, losses } = await outcomeOf(runtime.run(p, null, { ...options, faults: [{ path, fail: 'network' }] }));
  const ran = { status, tookMs: runtime.now(), losses: losses.map((loss) => `${loss.path} ${loss.kind}`) };
  return { fate: nodes.find((node) => node.path === path)?.fails, singlePoints, ran };
}

it('explain counts as a single point a node whose retries outlast the deadlineMs of a timein that waits for it', async () => {
  const p = pipeline('p', (flow, _: Ref) => waiting(flow, { deadlineMs: 600 }));
  const { fate, singlePoints, ran } = await bothOf(p, 'p/slow');
  expect(ran).toEqual({ status: 'failed', tookMs: 1000, losses: ['p/slow ignored'] });
  expect(fate).toMatchObject({ status: 'failed', afterMs: 1000, retries: 4, overdue: ['p/ranked'] });
  expect(singlePoints).toContain('p/slow');
});

it('explain cuts a node short when a choice that waits for it fails into a capture', async () => {
  const body = (flow: Flow) => {
    const slow = flow.step('slow', {}, rows, retry.fixed(4, 250));
    const flag = flow.step('flag', {}, () => true);
    return flow.when('pick', flag, { deadlineMs: 600, ifTrue: () => slow, ifFalse: (f) => f.step('none', {}, rows) });
  };
  const p = pipeline('p', (flow, _: Ref) => flow.capture('safe', body).errors);
  const { fate, ran } = await bothOf(p, 'p/safe/slow');
  expect(ran).toEqual({ status: 'degraded', tookMs: 600, losses: ['p/safe/pick captured'] });
  expect(fate).toMatchObject({ cutShortBy: 'p/safe/pick', afterMs: 600, retries: 2, loss: 'captured', by: ['p/safe'] });
});

it('explain names a timein that a delay leaves with only its reserveMs, and none that still has time', async () => {
  const p = pipeline('p', (flow, _: Ref) => waiting(flow, { reserveMs: 500 }));
  const late = await bothOf(p, 'p/slow', { deadlineMs: 1500 });
  expect(late.ran.losses).toEqual(['p/slow ignored', 'p/ranked fallback']);
  expect(late.fate).toMatchObject({ status: 'degraded', loss: 'ignored', overdue: ['p/ranked'] });

  const timely = await bothOf(p, 'p/slow', { deadlineMs: 1501 });
  expect(timely.ran.losses).toEqual(['p/slow ignored']);
  expect(timely.fate).not.toHaveProperty('overdue');
});

import { Chart, charts, scopeChart } from '@spillway/actors';
import { workerCharts } from '@spillway/executor';
import { pipeline, retry, type Context, type Flow, type Ref } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { outcomeOf } from '../property/observe.ts';
import { open } from './open.ts';

/** Has actors run the chart without that action, until the test ends. */
function remove(chart: Chart, action: string): void {
  const config = JSON.parse(JSON.stringify(chart.config), (key, value) =>
    ['actions', 'entry', 'exit'].includes(key) ? [value].flat().filter((name) => name !== action) : value,
  );
  const { initial } = chart;
  Object.assign(chart, { initial: new Chart(config).initial });
  onTestFinished(() => void Object.assign(chart, { initial }));
}

const down = () => Promise.reject(new Error('down'));
let signal: AbortSignal | undefined;
const hangs = (_: unknown, ctx: Context) => new Promise<never>(() => (signal = ctx.signal));
const thrice = { ...retry.fixed(2, 100), onError: 'ignore' } as const;

async function observe(build: (flow: Flow) => Ref) {
  const p = pipeline('p', (flow, _: Ref) => build(flow));
  const runtime = await open({ pipelines: [p], now: 0 });
  const { status, value } = await outcomeOf(runtime.run(p, null, { deadlineMs: 10_000 }));
  return { status, value, tookMs: runtime.now(), isAborted: signal?.aborted };
}

it.each([
  {
    chart: charts.timein,
    action: 'abandonPrimary',
    build: (flow: Flow) =>
      flow.timein('box', 50, {
        primary: (f) => f.step('slow', {}, hangs),
        fallback: (f) => f.step('plain', {}, () => 1),
      }),
    is: { value: 1, isAborted: true },
    becomes: { value: 1, isAborted: false },
  },
  {
    chart: charts.step,
    action: 'countAttempt',
    build: (flow: Flow) => flow.step('flaky', {}, down, thrice),
    is: { status: 'degraded', tookMs: 200 },
    becomes: { status: 'failed', tookMs: 10_000 },
  },
  {
    chart: charts.chunk,
    action: 'waitForRetry',
    build: (flow: Flow) =>
      flow.map(
        'each',
        flow.step('rows', {}, () => [1]),
        down,
        thrice,
      ),
    is: { status: 'degraded', value: [null] },
    becomes: { status: 'failed', tookMs: 10_000 },
  },
  {
    chart: charts.loop,
    action: 'collectRound',
    build: (flow: Flow) =>
      flow.loop(
        'twice',
        flow.step('first', {}, () => [1]),
        (_, rows) => ({ next: rows, emit: rows }),
        { times: 2 },
      ).rows,
    is: { value: [1, 1] },
    becomes: { value: [] },
  },
  {
    chart: workerCharts.task,
    action: 'abortAttempt',
    build: (flow: Flow) => flow.step('slow', {}, hangs),
    is: { status: 'failed', isAborted: true },
    becomes: { status: 'failed', isAborted: false },
  },
  {
    chart: scopeChart,
    action: 'stopNodes',
    build: (flow: Flow) =>
      flow.capture('safe', (f) => f.step('both', { a: f.step('bad', {}, down), b: f.step('slow', {}, hangs) }, () => 1))
        .errors,
    is: { isAborted: true },
    becomes: { isAborted: false },
  },
])(
  'a run goes otherwise when the $chart.config.id chart loses $action',
  async ({ chart, action, build, is, becomes }) => {
    expect(await observe(build)).toMatchObject(is);

    remove(chart, action);

    expect(await observe(build)).toMatchObject(becomes);
  },
);

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { serving, type Api } from './api.ts';
import { item, type Item } from './pipelines.ts';
import { median, medianOf, Rig, timed, whole, type EngineName } from './rig.ts';
import { rate } from './timing.ts';

type Call = (n: number) => Promise<void>;

const modules = ['test/bench/http-pipelines.ts'];
const inFlight = 64;
const pollMs = 2000;
const pairs = 5;

const bumped =
  (run: (input: Item) => Promise<{ value: unknown }>): Call =>
  async (n) => {
    const row = item(n);
    assert.equal(((await run(row)).value as Item).score, row.score + 1);
  };

const overHttp = (api: Api) => bumped((input) => api.call('/runs', { pipeline: 'one', input }));

async function speedOf(call: Call): Promise<string> {
  await rate(inFlight, call, 1000);
  const perSecond = await rate(inFlight, call, 1000);
  const ms = await medianOf(101, () => timed(() => call(0)));
  return `${whole(perSecond)}/s, ${ms.toPrecision(2)} ms alone`;
}

/** On NATS the gateway, like the library's client, is a process apart from the worker. */
async function besideLibrary(engine: EngineName): Promise<string> {
  const onStore = (measure: (rig: Rig) => Promise<string>) =>
    Rig.use(engine, async (rig) => {
      if (engine === 'nats') await rig.workers(1);
      return measure(rig);
    });
  const http = await onStore((rig) =>
    serving(rig, engine === 'embedded' ? modules : [], (api) => speedOf(overHttp(api))),
  );
  const library = await onStore(async (rig) => {
    const runtime = await rig.client();
    return speedOf(bumped((input) => runtime.run('one', input)));
  });
  return `HTTP ${http}; library ${library}`;
}

/** The worst case: the worker itself serves the dashboard, and each round pays for opening the stream. */
async function dashboardCost(api: Api): Promise<string> {
  const input = Array.from({ length: 400 }, (_, n) => n);
  const { id } = await api.call<{ id: string }>('/runs', { pipeline: 'ticking', input, wait: false });
  const closed = () => rate(inFlight, overHttp(api), pollMs);
  const look = async () => {
    const stream = (await api.open(`/runs/${id}/watch?follow=true`)).resume();
    await Promise.all([api.call('/overview'), api.call('/runs?limit=50'), sleep(pollMs)]);
    stream.destroy();
  };
  const open = async () => (await Promise.all([closed(), look()]))[0];
  await open();
  const ratios: number[] = [];
  for (let pair = 0; pair < pairs; pair++) {
    // Each goes first in turn, so that a drift favours neither.
    if (pair % 2 === 0) ratios.push(1 / ((await closed()) / (await open())));
    else ratios.push((await open()) / (await closed()));
  }
  const all = ratios.toSorted((a, b) => a - b).map((ratio) => ratio.toFixed(2));
  return `${median(ratios).toFixed(3)} of the throughput with none (median of ${all.join(' ')})`;
}

export const http = (['embedded', 'nats'] as const).flatMap((engine) => [
  { name: `http: one step, ${inFlight} in flight (${engine})`, measure: () => besideLibrary(engine) },
  {
    name: `http: a busy worker with an open dashboard (${engine})`,
    measure: () => Rig.use(engine, (rig) => serving(rig, modules, dashboardCost)),
  },
]);

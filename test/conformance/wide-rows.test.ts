import { readdirSync } from 'node:fs';
import { pipeline, type Pipeline, type Ref, type Runtime } from 'spillway';
import { expect, onTestFinished, test } from 'vitest';
import { onBothEngines, Site } from '../support/harness.ts';
import { collect, same, upTo } from './helpers.ts';

const wideRow = (n: number) => String(n).repeat(400_000);
const wideRows = upTo(7).map(wideRow);

async function* streamed(): AsyncIterable<string> {
  yield* await Promise.resolve(wideRows);
}

async function expectInSmallBatches(runtime: Runtime, p: Pipeline, input: unknown): Promise<void> {
  const batches = await collect(runtime.rows<string>(await runtime.submit(p.name, input)).batches());
  expect(Math.max(...batches.map((batch) => batch.length))).toBeLessThanOrEqual(2);
  expect(batches.flat().join() === wideRows.join()).toBe(true);
}

onBothEngines('Rows of 400 KB are stored and read at most two at a time', (it) => {
  const echo = pipeline('echo', (_flow, rows: Ref<string[]>) => rows);
  const cases: [string, Pipeline, () => unknown][] = [
    ['an array', echo, () => wideRows],
    ['a stream', echo, streamed],
    ['a source', pipeline('p', (flow, none: Ref<null>) => flow.source('read', none, streamed)), () => null],
    ['a step', pipeline('p', (flow, rows: Ref<string[]>) => flow.step('pass', rows, same)), () => wideRows],
    ['a map', pipeline('p', (flow, rows: Ref<number[]>) => flow.map('draw', rows, wideRow)), () => upTo(7)],
  ];

  for (const [name, p, input] of cases)
    it(`from ${name}`, async ({ site }) => expectInSmallBatches(await site.worker([p]), p, input()));
});

test('A map that makes large results does not get far ahead of the store', async () => {
  const site = new Site();
  onTestFinished(() => site.close());
  // Each blob is a file, in its owner's folder.
  const stored = () =>
    readdirSync(site.dir, { recursive: true, encoding: 'utf8' }).filter((name) =>
      /[\da-f]{32}.[\da-f]{32}$/.test(name),
    );
  let mostAhead = 0;
  const draw = (n: number) => ((mostAhead = Math.max(mostAhead, n - stored().length)), 'x'.repeat(1_000_000));
  const p = pipeline('p', (flow, rows: Ref<number[]>) => flow.map('draw', rows, draw, { concurrency: 1 }));

  await site.run(p, upTo(20), { value: false });

  expect(mostAhead).toBeLessThanOrEqual(2);
});

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { pipeline, retry, type Ref } from 'spillway';
import * as v from 'valibot';
import { expect } from 'vitest';
import { fail, fault, same } from '../conformance/helpers.ts';
import { onBothEngines } from '../support/harness.ts';
import { useSpans } from './spans.ts';

const spans = useSpans();
const secret = 'tOpSeCrEt';

onBothEngines('payloads', (it) => {
  it('stay out of logs, metrics and spans, while every line has its run and path', async ({ site }) => {
    const logPath = join(site.dir, 'errors.jsonl');
    const logged = { ...retry.fixed(1, 1), retryOn: [() => true], onError: 'log', logPath } as const;
    const p = pipeline('p', (flow, rows: Ref<string[]>) => {
      flow.step('schema', rows, (given) => given[0], { ...logged, output: v.number() as never });
      flow.step('thrown', rows, (given) => fail({ given }), logged);
      flow.mapBatches('length', rows, (given) => given[0] as never, logged);
      flow.map('failing', rows, () => fail(fault('network')), logged);
      flow.step('talking', rows, (_, ctx) => ctx.log.info({}, 'Working.'));
      return flow.step('fine', rows, same);
    });
    const worker = await site.worker([p]);
    const { id, losses } = await worker.run(p, [secret], { key: secret, params: { token: secret } });
    const metrics = await worker.metrics({ cluster: true });
    await worker.close();

    expect(losses.filter(({ failure }) => failure.message.includes(secret))).toHaveLength(3);
    expect(new Set(site.logs.map(({ fields }) => `${fields.runId} ${fields.path}`))).toEqual(
      new Set(['schema', 'thrown', 'length/0', 'failing/0', 'talking'].map((name) => `${id} p/${name}`)),
    );
    const told = spans.all().map(({ name, attributes, events, status }) => ({ name, attributes, events, status }));
    expect(told.length).toBeGreaterThan(10);
    const everything = [site.logs, await readFile(logPath, 'utf8'), metrics, told];
    expect(inspect(everything, { depth: null, maxStringLength: null, maxArrayLength: null })).not.toContain(secret);
  });
});

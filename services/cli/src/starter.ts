const pipeline = `import { pipeline, PipelineError, retry, type Ref } from 'spillway';

interface Order {
  id: number;
  amount: number;
  currency: string;
}

const sample: Order[] = [
  { id: 1, amount: 120, currency: 'EUR' },
  { id: 2, amount: 80, currency: 'USD' },
  { id: 3, amount: 40, currency: 'GBP' },
];

const rates: Record<string, number> = { EUR: 1, USD: 0.9, GBP: 1.2 };

/** Stands for a call to a service. A handler is an ordinary function, async or not. */
async function toEuros({ amount, currency }: Order): Promise<number> {
  const rate = rates[currency];
  if (rate === undefined) throw new PipelineError(\`There is no rate for \${currency}.\`, { kind: 'invalidData' });
  return amount * rate;
}

export const orders = pipeline('orders', (flow, input: Ref<Order[] | undefined>) => {
  // A step loads its whole input. For a large file, leave this one out and give \`input\` to the map.
  const rows = flow.step('rows', input, (given) => given ?? sample);

  return flow.map('convert', rows, toEuros, {
    as: 'euros',
    timeoutMs: 5000,
    // A network failure or a timeout is retried three times.
    ...retry.transient(retry.jittered(3)),
    // A row that still fails is kept for a replay, and the others go on.
    onError: 'deadLetter',
  });
});
`;

// JavaScript, because Node 20 runs no TypeScript. The runtime loads pipeline.ts itself.
const test = `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { openTestRuntime } from 'spillway/testing';

// The real runtime, in memory and on a virtual clock, so retries take no time.
const open = () => openTestRuntime({ modules: [fileURLToPath(new URL('pipeline.ts', import.meta.url))] });

const dollars = { id: 1, amount: 10, currency: 'USD' };
const unknown = { id: 2, amount: 10, currency: 'XXX' };

test('outlasts two network failures', async () => {
  const runtime = await open();
  const faults = [{ path: 'convert', fail: 'network', times: 2 }];
  const { status, value } = await runtime.run('orders', [dollars], { faults });
  assert.equal(status, 'succeeded');
  assert.deepEqual(value, [{ ...dollars, euros: 9 }]);
});

test('keeps a row that fails, and heals it once the handler is mended', async () => {
  const runtime = await open();
  const { id, status } = await runtime.run('orders', [unknown, dollars]);
  assert.equal(status, 'degraded');

  runtime.replace('convert', () => 11);
  const [healed] = await runtime.deadLetters.replay({ run: id });
  assert.deepEqual(healed.value, [
    { ...unknown, euros: 11 },
    { ...dollars, euros: 9 },
  ]);
});
`;

/** What `spillway init` writes, by file name. */
export const starter: Readonly<Record<string, string>> = { 'pipeline.ts': pipeline, 'pipeline.test.mjs': test };

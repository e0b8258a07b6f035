import { Chart } from '@spillway/actors';
import { ownershipChart } from '@spillway/journal';
import { pipeline } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { all } from '../contract/contract-kit.ts';
import { openStore } from './kit.ts';

const echo = pipeline('echo', (flow, input) => flow.step('same', input, (value) => value));

function removeFromChart(action: string): void {
  const original = { ...ownershipChart };
  const without = (_key: string, part: unknown) => (Array.isArray(part) ? part.filter((one) => one !== action) : part);
  Object.assign(ownershipChart, new Chart(JSON.parse(JSON.stringify(ownershipChart.config, without))));
  onTestFinished(() => void Object.assign(ownershipChart, original));
}

async function messagesLeftByOneRun(): Promise<number> {
  const { worker, engine } = await openStore('embedded');
  const runtime = await worker([echo]);
  await runtime.run(echo, 1);
  await runtime.close();
  const { queues } = await engine();
  return (await queues.depth('echo')) + (await all(queues.leased('echo'))).length;
}

it('acknowledges the message of a finished batch', async () => {
  expect(await messagesLeftByOneRun()).toBe(0);
});

it('leaves that message in the queue once ackLease is taken out of the chart', async () => {
  removeFromChart('ackLease');
  expect(await messagesLeftByOneRun()).toBe(1);
});

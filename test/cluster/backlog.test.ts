import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openRuntime, pipeline } from 'spillway';
import { expect, it, onTestFinished } from 'vitest';
import { eventually, root } from '../cli/shell.ts';
import { startNats } from '../support/nats-server.ts';
import { quiet } from './quiet.ts';

const infra = (file: string) => readFileSync(join(root, 'infra', file), 'utf8');
const trigger = (field: string) => new RegExp(`^ +${field}: (.*)`, 'm').exec(infra('kubernetes/autoscale.yaml'))?.[1];

interface Report {
  account_details: {
    stream_detail: {
      name: string;
      consumer_detail?: { name: string; num_pending: number; num_ack_pending: number }[];
    }[];
  }[];
}

it('the lag that autoscale.yaml has KEDA read is the number of batches that have not ended', async () => {
  const server = await startNats({
    config: `NATS_PASSWORD: secret\n${infra('nats/account.conf').replace('10GB', '100MB')}`,
  });
  onTestFinished(() => server.stop());
  const lag = async () => {
    const response = await fetch(`${server.monitorUrl}/jsz?acc=${trigger('account')}&consumers=true&config=true`);
    const { account_details } = (await response.json()) as Report;
    const stream = account_details[0]?.stream_detail.find(({ name }) => name === trigger('stream'));
    const consumer = stream?.consumer_detail?.find(({ name }) => name === trigger('consumer'));
    return consumer && consumer.num_pending + consumer.num_ack_pending;
  };
  let open!: () => void;
  const gate = new Promise<void>((resolve) => (open = resolve));
  const enrich = pipeline('enrich', (flow, input) => flow.step('wait', input, () => gate));
  const nats = server.url.replace('//', '//spillway:secret@');
  const runtime = await openRuntime({ nats, pipelines: [enrich], concurrency: 2, drainMs: 0, logger: quiet });
  onTestFinished(() => runtime.close());

  for (let n = 0; n < 20; n++) await runtime.submit(enrich, n);
  await eventually(async () => expect(await lag()).toBe(20));
  open();
  await eventually(async () => expect(await lag()).toBe(0));
});

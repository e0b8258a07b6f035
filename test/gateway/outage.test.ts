import { expect, it, onTestFinished } from 'vitest';
import { Site } from '../support/harness.ts';
import { startNats } from '../support/nats-server.ts';
import { eventually, gatewayOn } from './served.ts';

it('stays healthy but unready while NATS is down, and keeps its own metrics', async () => {
  const nats = await startNats();
  const site = new Site(nats.url);
  onTestFinished(async () => void (await Promise.all([site.close(), nats.stop()])));
  const { api } = await gatewayOn(site, await site.client());
  await nats.stop();
  await eventually(() => expect(site.logged('warn').join()).toContain('Lost the connection'));
  const answers = await Promise.all(['/healthz', '/readyz', '/metrics', '/api/v1/runs'].map((path) => api.send(path)));
  expect(answers.map(({ status }) => status)).toEqual([200, 503, 200, 503]);
  expect(answers[3]).toMatchObject({ headers: { 'retry-after': '1' }, json: { error: { code: 'unavailable' } } });
});

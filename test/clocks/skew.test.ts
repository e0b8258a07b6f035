import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { upTo } from '../conformance/helpers.ts';
import { useFleets } from '../support/fleet.ts';

const openFleet = useFleets(join(import.meta.dirname, 'fixtures/skewed.ts'));

function expectMostOf10s(remainingMs: unknown) {
  expect(remainingMs).toBeGreaterThan(0);
  expect(remainingMs).toBeLessThanOrEqual(10_250);
}

describe.each([30_000, -30_000])('on NATS, a worker whose clock is %i ms off', (skewMs) => {
  const skewed = ['--worker-version', `skew${skewMs}`];

  it("keeps the length of a caller's deadline, and records dates by the server's clock", async () => {
    const fleet = await openFleet();
    await fleet.worker(...skewed);
    const before = Date.now();

    const online = await fleet.client.run('remaining', null, { durable: false, deadlineMs: 10_000 });
    const durable = await fleet.client.run('remaining', null, { deadlineMs: 10_000 });

    expectMostOf10s(online.value);
    expectMostOf10s(durable.value);
    const { endedAt } = await fleet.client.inspect(durable.id);
    expect(endedAt).toBeGreaterThan(before - 250);
    expect(endedAt).toBeLessThan(Date.now() + 250);
  });

  it("keeps the length of a node's deadline in a task from another worker", async () => {
    const fleet = await openFleet();
    await Promise.all([fleet.worker(), fleet.worker('--pool', 'far', ...skewed)]);

    for (let run = 0; run < 4; run++) {
      const { value } = await fleet.client.run<number[]>('handedOn', [1, 2]);
      expect(value).toHaveLength(2);
      value.forEach(expectMostOf10s);
    }
  });

  it('stalls no rate limit that it shares', async () => {
    const fleet = await openFleet();
    const [one, other] = skewMs > 0 ? [skewed, []] : [[], skewed];
    const ahead = await fleet.worker(...one);
    await fleet.client.run('limited', upTo(5));
    await ahead.end('SIGTERM');
    await fleet.worker(...other);

    const id = await fleet.client.submit('limited', upTo(5));

    expect((await fleet.client.result(id, { signal: AbortSignal.timeout(15_000) })).value).toEqual(upTo(5));
  });
});

import { connect } from 'nats';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Fleet } from '../support/fleet.ts';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { module } from './fixture.ts';

let server: NatsServer;
beforeAll(async () => void (server = await startNats()));
afterAll(() => server.stop());

/** Runs that many partitions, and gives the size of every message and record that the server got, the largest first. */
async function sizesWith(count: number): Promise<number[]> {
  const fleet = await Fleet.open(module, server);
  const observer = await connect({ servers: server.url });
  onTestFinished(() => observer.close());
  const sizes: number[] = [];
  const blobs: number[] = [];
  observer.subscribe(`spillway.${fleet.namespace}.>`, {
    callback(_, { subject, data, headers }) {
      // A blob goes in parts, and its head has the size of the whole.
      if (subject.includes('.blobs.')) blobs.push(Number(headers?.get('Spillway-Size') ?? 0));
      else sizes.push(data.length);
    },
  });
  await observer.flush();
  const worker = await fleet.worker('--lease-ms', '20000');

  expect((await fleet.client.run('many', count)).value).toBe((count * (count + 1)) / 2);

  await worker.end('SIGTERM');
  await observer.flush();
  // Checkpoints are the largest blobs.
  expect(Math.max(0, ...blobs)).toBeLessThan(17 * 1024 * 1024);
  return sizes.sort((a, b) => b - a);
}

describe('a run with 100,000 partitions', { timeout: 120_000 }, () => {
  it('has no message or record that grows with the count', async () => {
    const [largest = 0] = await sizesWith(10_000);

    expect((await sizesWith(100_000)).filter((size) => size > 2 * largest)).toEqual([]);
  });
});

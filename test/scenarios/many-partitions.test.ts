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
  // Snapshots of the journal are the largest blobs. Each ends with the record that takes it past 16 MiB.
  expect(Math.max(0, ...blobs)).toBeLessThan(17 * 1024 * 1024);
  return sizes.sort((a, b) => b - a);
}

describe('a run with 100,000 partitions', { timeout: 120_000 }, () => {
  /** The sizes that are more than twice the largest in a run of a tenth as many. */
  let grown: Promise<number[]> | undefined;
  const measure = async (): Promise<number[]> => {
    const [largest = 0] = await sizesWith(10_000);
    return (await sizesWith(100_000)).filter((size) => size > 2 * largest);
  };

  it('finishes, and only the record of its merge grows, by under 8 bytes a partition', async () => {
    const [merge = 0, ...others] = await (grown ??= measure());

    expect(others).toEqual([]);
    expect(merge).toBeLessThan(800_000);
  });

  // Not met yet: the merge lists where the rows of each partition are.
  it.fails('has no message or record that grows with the count', async () => {
    expect(await (grown ??= measure())).toEqual([]);
  });
});

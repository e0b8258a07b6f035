import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually, upTo } from '../conformance/helpers.ts';
import { useFleets } from '../support/fleet.ts';
import { mostInASecond } from '../support/rates.ts';
import { Meter, mostIn, totalOf } from './metered.ts';
import { module, Service, type Request } from './service.ts';

const never = new Promise<number>(() => undefined);
// So that a busy machine is not taken for a dead one.
const longLease = ['--lease-ms', '20000'];

async function startService(): Promise<Service> {
  const service = await Service.start();
  onTestFinished(() => service.stop());
  return service;
}

const busiestSecond = ({ requests }: Service) => mostInASecond(requests.map(({ sentAt }) => sentAt));

describe('worker processes on NATS', () => {
  const newFleet = useFleets(module);

  it('four keep to 200 calls a second, ride out an outage, and go on when one dies with the probe and one with permits', async () => {
    const [fleet, service] = await Promise.all([newFleet(), startService()]);
    const { client } = fleet;
    const { params } = service;
    const workers = await Promise.all(upTo(4).map(() => fleet.worker(...longLease)));
    const kill = (request: Request | undefined) => workers.find(({ pid }) => pid === request?.pid)?.end('SIGKILL');
    const ids: string[] = [];
    service.answer = () => (service.requests.length > 250 ? 503 : 200);
    while (ids.length < 12) ids.push(await client.submit('guarded', upTo(50), { params }));
    await eventually(async () => expect((await client.overview()).breakers).toMatchObject([{ state: 'open' }]));
    expect(new Set(service.requests.map(({ pid }) => pid)).size).toBeGreaterThan(1);

    const answers = await Promise.all(upTo(20).map(() => client.run('online', 'x', { params, durable: false })));
    expect(answers.map(({ value }) => value)).toEqual(Array(20).fill('fallback'));

    const probes: Request[] = [];
    service.answer = (request) => (probes.push(request), never);
    await eventually(async () => {
      expect((await client.overview()).breakers).toMatchObject([{ state: 'probing' }]);
      expect(probes).not.toEqual([]);
    });
    service.answer = () => 200;
    await kill(probes.at(-1));
    const before = service.requests.length;
    await eventually(() => expect(service.requests.length).toBeGreaterThan(before + 20));
    await kill(service.requests.at(-1));

    for (const id of ids) expect(await client.result(id)).toMatchObject({ status: 'succeeded', value: upTo(50) });
    expect(busiestSecond(service)).toBeLessThanOrEqual(200);
  });

  it('a hedge goes to another worker, for a step and for a row', async () => {
    const [fleet, service] = await Promise.all([newFleet(), startService()]);
    await Promise.all(upTo(2).map(() => fleet.worker(...longLease)));
    for (const [name, input] of [
      ['hedged', 'x'],
      ['hedgedRows', [1]],
    ] as const) {
      const run = (hedgeAfterMs: number) =>
        fleet.client.run(name, input, { params: { ...service.params, hedgeAfterMs }, durable: false });
      const callsOf = (pid: number) => service.requests.filter((request) => request.pid === pid).length;
      service.requests.length = 0;
      service.answer = () => 200;
      // Each worker earns its own hedges.
      await eventually(async () => {
        await Promise.all(upTo(20).map(() => run(60_000)));
        expect([...new Set(service.requests.map(({ pid }) => pid))].filter((pid) => callsOf(pid) >= 30)).toHaveLength(
          2,
        );
      });
      service.requests.length = 0;
      service.answer = ({ pid }) => (pid === service.requests[0]?.pid ? never : 200);
      expect((await run(20)).value).toEqual(input);
      expect(new Set(service.requests.map(({ pid }) => pid)).size).toBe(2);
    }
  });
});

describe('worker processes that share a directory', () => {
  const newFleet = useFleets(module, 'embedded');

  it('keep to one limit, and call isolated handlers under theirs', async () => {
    const [fleet, service] = await Promise.all([newFleet(), startService()]);
    const { params } = service;
    await Promise.all(upTo(2).map(() => fleet.worker(...longLease)));
    const ids: string[] = [];
    while (ids.length < 8) ids.push(await fleet.client.submit('limited', upTo(40), { params }));
    for (const id of ids) expect((await fleet.client.result(id)).value).toEqual(upTo(40));
    expect(service.requests).toHaveLength(320);
    expect(busiestSecond(service)).toBeLessThanOrEqual(200);
    expect((await fleet.client.run('isolated', upTo(5), { params })).value).toEqual(upTo(5));
  });
});

describe.for(['nats', 'embedded'] as const)('worker processes on %s, under limits of requests and tokens', (engine) => {
  const newFleet = useFleets(module, engine);
  const rows = upTo(20);
  const spentAt = ({ requests }: Service) => requests.map(({ sentAt, cost }) => ({ at: sentAt, cost }));

  async function start() {
    const [fleet, service] = await Promise.all([newFleet(), startService()]);
    const workers = await Promise.all(upTo(3).map(() => fleet.worker(...longLease, '--concurrency', '2')));
    const submit = async (name: string, runs: number) => {
      const ids: string[] = [];
      while (ids.length < runs) ids.push(await fleet.client.submit(name, rows, { params: service.params }));
      return ids;
    };
    return { client: fleet.client, service, workers, submit };
  }

  it('keep to their limit, and lose no row to a service that allows less', async () => {
    const { client, service, submit } = await start();
    const meter = new Meter(400, 1000);
    service.answer = ({ cost, arrivedAt }) => (service.requests.length > 1 && meter.take(cost, arrivedAt) ? 200 : 429);

    for (const id of await submit('bySecond', 10))
      expect(await client.result(id)).toMatchObject({ status: 'succeeded', value: rows });

    expect(totalOf(meter.taken)).toBe(10 * 210);
    expect(service.requests.filter(({ attempt }) => attempt > 1)).toEqual([]);
    expect(mostIn(1000, spentAt(service))).toBeLessThanOrEqual(1000);
  });

  it("spend a minute's quota and no more, and hand back the calls that wait when they are stopped", async () => {
    const { client, service, workers, submit } = await start();

    await submit('byMinute', 20);
    // The heaviest call costs 90, and each worker may be waiting with one.
    await eventually(() => expect(totalOf(spentAt(service))).toBeGreaterThan(2000 - 3 * 90));
    await eventually(async () =>
      expect((await client.overview()).limits).toContainEqual(
        expect.objectContaining({ key: 'tokens byMinute', perMinute: 2000, state: 'throttling' }),
      ),
    );

    expect(await Promise.all(workers.map((worker) => worker.end('SIGTERM')))).toEqual([0, 0, 0]);
    expect(mostIn(60_000, spentAt(service))).toBeLessThanOrEqual(2000);
  });
});

import { afterAll, beforeAll, expect, it } from 'vitest';
import { ascending, upTo } from '../conformance/helpers.ts';
import { Fleet } from '../support/fleet.ts';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { module } from './fixture.ts';

let server: NatsServer;
beforeAll(async () => void (server = await startNats()));
afterAll(() => server.stop());

it.for(['before the death is noticed', 'as the first runs resume'])(
  'every run finishes when the server restarts during a takeover, %s',
  { timeout: 60_000 },
  async (moment) => {
    const fleet = await Fleet.open(module, server);
    const doomed = await fleet.worker();
    const ids: string[] = [];
    for (const n of upTo(30)) ids.push(await fleet.client.submit('chain', n));
    await fleet.called('second', 30);
    await Promise.all([fleet.worker(), fleet.worker()]);
    const results = Promise.all(ids.map((id) => fleet.client.result(id)));

    await doomed.end('SIGKILL');
    if (moment === 'as the first runs resume') await fleet.called('second', 31);
    await server.kill();
    fleet.open();
    await server.restart();

    expect((await results).map(({ value }) => value)).toEqual(upTo(30));
    expect(ascending(fleet.calls('first').map(({ value }) => value as number))).toEqual(upTo(30));
    expect((await fleet.client.run('chain', 0)).status).toBe('succeeded');
  },
);

import { setTimeout as sleep } from 'node:timers/promises';
import type { Engine } from '@spillway/engine';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { bytesOf, eventually, LEASE_MS, newNamespace, take, textOf } from './contract-kit.ts';
import { engineForTest, useHolders, type Holder } from './nats-kit.ts';

const startHolder = useHolders();
let server: NatsServer;
beforeAll(async () => void (server = await startNats()), 300_000);
afterAll(() => server?.stop());

async function holding(text: string, stuckMs?: number): Promise<{ holder: Holder; engine: Engine }> {
  const namespace = newNamespace();
  const holder = startHolder({ files: { url: server.url }, namespace, stuckMs });
  const engine = await engineForTest(server.url, { namespace });
  await holder.says('ready');
  await engine.queues.enqueue('q', bytesOf(text));
  await holder.says(`got ${text}`);
  return { holder, engine };
}

it('keeps the lease of a worker whose handler blocks for three leases, and finds it alive', async () => {
  const { engine } = await holding('block');
  const rival = await take(engine, 'q');
  await sleep(3 * LEASE_MS);
  expect(await engine.presence.probe('holder')).toBe('alive');
  expect((await engine.presence.list()).map(textOf)).toEqual(['holder']);
  expect(rival.texts()).toEqual([]);
});

it('passes on a message sent to a blocked worker, which does not take it up when it wakes', async () => {
  const { holder, engine } = await holding('pull, then block');
  await holder.says('blocked');
  await engine.queues.enqueue('q', bytesOf('second'));
  const rival = await take(engine, 'q');
  await eventually(() => expect(rival.texts()).toEqual(['second']));
  await rival.consumption.stop();
  holder.unblock();
  await engine.queues.enqueue('q', bytesOf('third'));
  await holder.says('got third');
  expect(holder.lines).not.toContain('got second');
});

it('gives up on a main thread that is stuck past stuckMs, until it moves again', async () => {
  const { holder, engine } = await holding('block', 500);
  const rival = await take(engine, 'q');
  await eventually(() => expect(rival.texts()).toEqual(['block']));
  expect(await engine.presence.probe('holder')).toBe('silent');
  holder.unblock();
  await eventually(async () => expect(await engine.presence.probe('holder')).toBe('alive'));
});

it('finds a killed worker gone, and delivers its message again', async () => {
  const { holder, engine } = await holding('work');
  const rival = await take(engine, 'q');
  holder.process.kill('SIGKILL');
  await holder.exited;
  expect(await engine.presence.probe('holder')).toBe('gone');
  await eventually(() => expect(rival.texts()).toEqual(['work']));
});

it('finds a frozen worker silent and delivers its message again; it serves on when it wakes', async () => {
  const { holder, engine } = await holding('work');
  const rival = await take(engine, 'q');
  holder.process.kill('SIGSTOP');
  await eventually(async () => expect(await engine.presence.probe('holder')).toBe('silent'));
  expect(await engine.presence.list()).toEqual([]);
  await eventually(() => expect(rival.texts()).toEqual(['work']));
  await rival.consumption.stop();
  holder.process.kill('SIGCONT');
  await engine.queues.enqueue('q', bytesOf('more'));
  await holder.says('got more');
});

it('leaves nothing that keeps the process alive after close', async () => {
  const { holder } = await holding('work');
  holder.process.kill('SIGTERM');
  expect(await holder.exited).toEqual([0, null]);
});

it('starts the renewer thread only for a process that consumes or announces', async () => {
  const renewers = async (): Promise<number> => {
    const report = await (await fetch(`${server.monitorUrl}/connz`)).text();
    return report.split('"lazy-renewer"').length - 1;
  };
  const engine = await engineForTest({ servers: server.url, name: 'lazy' }, { namespace: newNamespace() });
  await engine.queues.enqueue('q', bytesOf('work'));
  await engine.presence.list();
  expect(await renewers()).toBe(0);
  await take(engine, 'q');
  expect(await renewers()).toBe(1);
});

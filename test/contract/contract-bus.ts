import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bus, Receiver } from '@spillway/engine';
import { expect, it } from 'vitest';
import { AWKWARD_NAMES, bytesOf, digestOf, eventually, numbers, textOf, type Engines } from './contract-kit.ts';

function listen(bus: Bus, subject: string, group?: string): string[] {
  const heard: string[] = [];
  bus.subscribe(subject, (bytes) => void heard.push(textOf(bytes)), group);
  return heard;
}

const echo: Receiver = (bytes, reply) => reply(bytes);

export function busContract(open: Engines): void {
  it('delivers a message once to each subscriber, and never inside the call that sent it', async () => {
    const { bus } = await open();
    const heard = [listen(bus, 's'), listen(bus, 's')];
    await bus.flush();
    bus.publish('s', bytesOf('published'));
    bus.broadcast('s', bytesOf('broadcast'));
    bus.request('s', bytesOf('requested'), 100).catch(() => {});
    expect(heard).toEqual([[], []]);
    await eventually(() => expect(heard.flat()).toHaveLength(6));
    await sleep(150);
    for (const texts of heard) expect(texts.sort()).toEqual(['broadcast', 'published', 'requested']);
  });

  it('does not store a message for a later subscriber', async () => {
    const { bus } = await open();
    bus.publish('s', bytesOf('early'));
    await bus.flush();
    const heard = listen(bus, 's');
    bus.publish('s', bytesOf('late'));
    await eventually(() => expect(heard).toEqual(['late']));
  });

  it('broadcasts to other engines, and publishes to them if it is clustered', async () => {
    const [sender, other] = [await open(), await open()];
    const heard = listen(other.bus, 's');
    await other.bus.flush();
    if (sender.clustered) sender.bus.publish('s', bytesOf('published'));
    sender.bus.broadcast('s', bytesOf('broadcast'));
    await eventually(() => expect(heard).toEqual(sender.clustered ? ['published', 'broadcast'] : ['broadcast']));
  });

  it('has sent earlier messages by the time flush resolves', async () => {
    const [sender, other] = [await open(), await open()];
    const heard = listen(other.bus, 's');
    await other.bus.flush();
    sender.bus.broadcast('s', bytesOf('last words'));
    await sender.bus.flush();
    await sender.close();
    await eventually(() => expect(heard).toEqual(['last words']));
  });

  it('matches each reply to its request, empty ones included', async () => {
    const { bus } = await open();
    bus.subscribe('s', (bytes, reply) => void setTimeout(() => reply(bytes), bytes.length % 2 ? 20 : 0));
    const texts = ['', ...numbers(200).map(String)];
    const replies = await Promise.all(texts.map((text) => bus.request('s', bytesOf(text), 5000)));
    expect(replies.map(textOf)).toEqual(texts);
  });

  it('ignores a reply to a message that was not a request', async () => {
    const { bus } = await open();
    const heard: string[] = [];
    bus.subscribe('s', (bytes, reply) => {
      reply(bytesOf('unwanted'));
      heard.push(textOf(bytes));
    });
    bus.publish('s', bytesOf('news'));
    await eventually(() => expect(heard).toEqual(['news']));
  });

  it('rejects a request with noResponders at once if nobody subscribes', async () => {
    const { bus } = await open();
    await expect(bus.request('s', bytesOf('?'), 3_600_000)).rejects.toMatchObject({ code: 'noResponders' });
  });

  it('rejects a request with unavailable once its time is up', async () => {
    const { bus } = await open();
    listen(bus, 's');
    const startedAt = performance.now();
    await expect(bus.request('s', bytesOf('?'), 200)).rejects.toMatchObject({ code: 'unavailable' });
    expect(performance.now() - startedAt).toBeGreaterThan(190);
  });

  it('gives each message to one member of each group, and to every subscriber outside them', async () => {
    const { bus } = await open();
    const members = [listen(bus, 's', 'g'), listen(bus, 's', 'g')];
    const others = [listen(bus, 's', 'h'), listen(bus, 's')];
    for (const number of numbers(100)) bus.publish('s', bytesOf(number));
    await eventually(() => expect([...members, ...others].flat()).toHaveLength(300));
    expect(new Set(members.flat()).size).toBe(100);
    expect(members.map((heard) => heard.length > 0)).toEqual([true, true]);
    expect(others.map((heard) => heard.length)).toEqual([100, 100]);
  });

  it('takes no new messages after stop', async () => {
    const { bus } = await open();
    bus.subscribe('s', echo).stop();
    await bus.flush();
    await expect(bus.request('s', bytesOf('?'), 5000)).rejects.toMatchObject({ code: 'noResponders' });
  });

  it('drops no request while a member of a group stops and starts again', async () => {
    const engine = await open();
    const { bus } = engine.clustered ? await open() : engine;
    bus.subscribe('s', echo, 'g');
    const restart: Receiver = (bytes, reply) => {
      member.stop();
      member = bus.subscribe('s', restart, 'g');
      reply(bytes);
    };
    let member = bus.subscribe('s', restart, 'g');
    await bus.flush();
    await Promise.all(
      numbers(20).map(async () => {
        for (const number of numbers(25)) await engine.bus.request('s', bytesOf(number), 5000);
      }),
    );
  });

  it('carries a message of any size: just under, at and just over the record limit', async () => {
    const { bus, maxRecordBytes } = await open();
    const heard: string[] = [];
    for (const group of [undefined, 'g', 'g']) bus.subscribe('s', (bytes) => void heard.push(digestOf(bytes)), group);
    const messages = [-1, 0, 1, 2048].map((extra) => randomBytes(maxRecordBytes + extra));
    for (const message of messages) bus.publish('s', message);
    await eventually(() => expect(heard).toHaveLength(8));
    expect(heard.sort()).toEqual([...messages, ...messages].map(digestOf).sort());
  });

  it('carries a request and a reply of 50 MiB through a group', async () => {
    const { bus } = await open();
    let calls = 0;
    for (const _ of numbers(3)) bus.subscribe('s', (bytes, reply) => (calls++, reply(bytes)), 'g');
    const large = randomBytes(50 * 1024 * 1024);
    expect(digestOf(await bus.request('s', large, 20_000))).toBe(digestOf(large));
    expect(calls).toBe(1);
    await expect(bus.request('nobody', large, 20_000)).rejects.toMatchObject({ code: 'noResponders' });
  });

  it('takes any text as a subject or a group, and none as a wildcard', async () => {
    const { bus } = await open();
    const heard = AWKWARD_NAMES.map((name) => listen(bus, name, name));
    for (const name of AWKWARD_NAMES) bus.publish(name, bytesOf(name));
    await eventually(() => expect(heard).toEqual(AWKWARD_NAMES.map((name) => [name])));
  });
}

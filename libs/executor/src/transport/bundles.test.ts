import { decodeMessage, encodeMessage, type Bus } from '@spillway/engine';
import { expect, it } from 'vitest';
import { Bundles } from './bundles.ts';
import { Takers } from './takers.ts';

function offering() {
  const time = { now: 0 };
  const takers = new Takers({ now: () => time.now } as never);
  const request = async (_subject: string, bytes: Uint8Array) => encodeMessage(decodeMessage(bytes) as object);
  const bundles = new Bundles<unknown, unknown[]>({ request } as unknown as Bus, {
    mostItems: 3,
    answerWithinMs: 1000,
    spread: (subject) => takers.spread(subject),
    defer: queueMicrotask,
    message: (items) => items,
  });
  const sent = async (...items: unknown[]) => [
    ...new Set(await Promise.all(items.map((item) => bundles.add('s', item)))),
  ];
  return { time, takers, sent };
}

it('sends each offer alone until it knows how many workers there are, and again once that is old', async () => {
  const { time, takers, sent } = offering();
  expect(await sent(1, 2, 3, 4)).toEqual([[1], [2], [3], [4]]);
  takers.heard('s', 'a');
  expect(await sent(1, 2, 3, 4)).toEqual([[1, 4], [2], [3]]);
  takers.heard('s', 'b');
  expect(await sent(1, 2, 3, 4, 5, 6, 7)).toEqual([[1, 7], [2], [3], [4], [5], [6]]);
  time.now = 10_000;
  expect(await sent(1, 2, 3, 4)).toEqual([[1], [2], [3], [4]]);
});

it('bounds a bundle in items and in bytes', async () => {
  const { takers, sent } = offering();
  const large = '.'.repeat(200_000);
  takers.heard('s', 'a');
  expect(await sent(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)).toEqual([[1, 4, 7], [2, 5, 8], [3, 6, 9], [10]]);
  expect(await sent(1, 2, 3, large)).toEqual([[1], [2], [3], [large]]);
});

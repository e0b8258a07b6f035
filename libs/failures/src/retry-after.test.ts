import { expect, it } from 'vitest';
import { retryAfterMs } from './retry-after.ts';

const now = Date.UTC(2024, 0, 31, 10);

it.each([
  ['120', 120_000],
  ['Wed, 31 Jan 2024 10:00:30 GMT', 30_000],
  ['Wednesday, 31-Jan-24 10:00:30 GMT', 30_000],
  ['Wed Jan 31 10:00:30 2024', 30_000],
  ['Wed, 31 Jan 2024 09:00:00 GMT', 0],
  ['-1', undefined],
  ['soon', undefined],
])('reads Retry-After: %s', (value, ms) => {
  expect(retryAfterMs(new Headers({ 'retry-after': value }), now)).toBe(ms);
});

it("measures a date from the server's clock", () => {
  const headers = new Headers({
    'retry-after': 'Wed, 31 Jan 2024 12:00:05 GMT',
    date: 'Wed, 31 Jan 2024 12:00:00 GMT',
  });
  expect(retryAfterMs(headers, now)).toBe(5000);
});

it.each([
  ['1500.2', 1501],
  ['soon', 2000],
])('takes retry-after-ms: %s before Retry-After, if it is a number', (value, ms) => {
  expect(retryAfterMs(new Headers({ 'retry-after': '2', 'retry-after-ms': value }), now)).toBe(ms);
});

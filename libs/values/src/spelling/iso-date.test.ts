import { expect, it } from 'vitest';
import { readIso } from './iso-date.ts';

it.each([
  ['2024-02-29', '2024-02-29T00:00:00.000Z'],
  ['2024-01-31 09:30', '2024-01-31T09:30:00.000Z'],
  ['2024-01-31T09', '2024-01-31T09:00:00.000Z'],
  ['2024-01-31t093005z', '2024-01-31T09:30:05.000Z'],
  ['2024-01-31T09:30:05,25+02', '2024-01-31T07:30:05.250Z'],
  ['2024-01-31T09:30:05.123999-0530', '2024-01-31T15:00:05.123Z'],
  ['2024-01-31 09:30:05 UTC', '2024-01-31T09:30:05.000Z'],
])('reads %s as %s', (text, expected) => {
  expect(readIso(text)?.toISOString()).toBe(expected);
});

it.each(['2023-02-29', '2024-13-01', '2024-01-31T25:00', '2024-01-31 10', '2024-1-5', 'today'])(
  'refuses %s',
  (text) => {
    expect(readIso(text)).toBeUndefined();
  },
);

it('reads local time only where no offset is stated', () => {
  expect(readIso('2024-01-31', 'local')).toEqual(new Date(2024, 0, 31));
  expect(readIso('2024-01-31T09:30Z', 'local')).toEqual(new Date('2024-01-31T09:30:00Z'));
});

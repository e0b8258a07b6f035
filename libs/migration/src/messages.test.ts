import { decodeMessage, encodeMessage } from '@spillway/engine';
import { encode } from '@spillway/values';
import { expect, it } from 'vitest';
import { upgraded, upgradeMessage, upgradeWorkMessage } from './messages.ts';

it('makes a message of format 1 readable, which it is not by itself', () => {
  const old = encode([1, { at: new Date(5), big: 2n ** 70n }]);

  expect(decodeMessage(upgradeMessage(old))).toEqual({ at: new Date(5), big: 2n ** 70n });
  expect(() => decodeMessage(old)).toThrow('is damaged');
});

it('passes on a record of the present format as it is', () => {
  const record = { sequence: 1, bytes: encodeMessage({ a: 1 }) };

  expect(upgraded(record)).toBe(record);
});

it('lets no message skip its checksum by a damaged version, whatever else is damaged in it', () => {
  const bytes = encodeMessage({ amount: '1000000', rows: [1, 2, 3] });
  const read = (damaged: Uint8Array) => () => decodeMessage(upgradeMessage(damaged));
  const amountAt = Buffer.from(bytes).indexOf('1000000');

  for (let version = 0; version < 256; version++)
    if (version !== bytes[1]) expect(read(bytes.with(1, version))).toThrow('does not match its checksum');
  expect(read(bytes.with(1, 1).with(amountAt, 0x39))).toThrow('does not match its checksum');
});

it('leaves a message of format 1 that is cut short for its reader to refuse', () => {
  const cut = encode([1, { text: 'whole' }]).subarray(0, -2);

  expect(() => decodeMessage(upgradeMessage(cut))).toThrow('is damaged');
});

it('drops the old record that a queue message carries', () => {
  const old = encode([1, { batch: 'b', first: { sequence: 4, bytes: encode([1, {}]) } }]);

  expect(decodeMessage(upgradeWorkMessage(old))).toEqual({ batch: 'b' });
});

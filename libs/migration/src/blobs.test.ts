import { decodeMessage, withChecksum, withoutChecksum } from '@spillway/engine';
import { encode } from '@spillway/values';
import { expect, it } from 'vitest';
import { upgradingBlobs } from './blobs.ts';

function blobsWith(stored: Record<string, Uint8Array>) {
  return upgradingBlobs({
    get: async (owner, name) => stored[`${owner} ${name}`] as Uint8Array,
    put: async (owner, name, bytes) => void (stored[`${owner} ${name}`] = bytes),
    remove: async () => undefined,
  });
}

it('reads an old blob with a checksum, and its copy just the same', async () => {
  const blobs = blobsWith({ 'first abc1': Buffer.from('rows') });

  await blobs.put('second', 'abc1', await blobs.get('first', 'abc1'));

  expect(await blobs.get('first', 'abc1')).toEqual(withChecksum(Buffer.from('rows')));
  expect(await blobs.get('second', 'abc1')).toEqual(withChecksum(Buffer.from('rows')));
});

it('gives a damaged new blob no new checksum', async () => {
  const blobs = blobsWith({ 'owner abc1.crc': withChecksum(Buffer.from('rows')).with(0, 0) });

  expect(withoutChecksum(await blobs.get('owner', 'abc1.crc'))).toBeUndefined();
});

it('upgrades an old queue message that was set aside', async () => {
  const blobs = blobsWith({ 'aside/7 abc1': encode([1, { batch: 'b' }]) });

  expect(decodeMessage(withoutChecksum(await blobs.get('aside/7', 'abc1')) as Uint8Array)).toEqual({ batch: 'b' });
});

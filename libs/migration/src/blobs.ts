import { withChecksum, withoutChecksum, type Blobs } from '@spillway/engine';
import { upgradeWorkMessage } from './messages.ts';

/** Format 1 named a blob with letters and digits only, and stored it with no checksum. */
const oldName = /^[0-9a-z]+$/;

/** A blob of format 1 is read with a checksum. Its name is kept when it is copied, so the copy is stored without one again. */
export function upgradingBlobs(blobs: Blobs): Blobs {
  async function getOld(owner: string, name: string): Promise<Uint8Array> {
    const bytes = await blobs.get(owner, name);
    return withChecksum(owner.startsWith('aside/') ? upgradeWorkMessage(bytes) : bytes);
  }
  return {
    get: (owner, name) => (oldName.test(name) ? getOld(owner, name) : blobs.get(owner, name)),
    put: (owner, name, bytes) => blobs.put(owner, name, (oldName.test(name) && withoutChecksum(bytes)) || bytes),
    putPieces: (owner, name, pieces) => blobs.putPieces(owner, name, pieces),
    getPiece: (owner, name, from, to) => blobs.getPiece(owner, name, from, to),
    remove: (owner) => blobs.remove(owner),
  };
}

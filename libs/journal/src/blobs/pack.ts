import { checksumBytes, endWithChecksum } from '@spillway/engine';
import type { BlobAddress, DatumAddress } from '@spillway/values';

/** Datums that are on their way into one blob. They are gathered in the very bytes that are written. */
export class Pack {
  size = 0;
  private room = Buffer.alloc(0);

  constructor(
    readonly address: BlobAddress,
    private readonly likelySize: number,
  ) {}

  /** It copies the bytes. */
  add(bytes: Uint8Array): DatumAddress {
    const from = this.size;
    this.size += bytes.length;
    if (this.size + checksumBytes > this.room.length) {
      const earlier = this.room.subarray(0, from);
      this.room = Buffer.allocUnsafe(Math.max(this.size + from, this.likelySize) + checksumBytes);
      this.room.set(earlier);
    }
    this.room.set(bytes, from);
    return { owner: this.address.owner, name: this.address.name, from, to: this.size };
  }

  between(from: number, to: number): Uint8Array {
    return this.room.subarray(from, to);
  }

  /** The blob. Nothing may be added afterwards. */
  finish(): Uint8Array {
    return endWithChecksum(this.room.subarray(0, this.size + checksumBytes));
  }
}

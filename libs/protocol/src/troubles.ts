import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { decode, encode } from './codec.ts';
import { Datum } from './datum.ts';
import type { Trouble } from './entries.ts';
import { andThen, type Eventually } from './eventually.ts';

/** Below this, compressing costs more than it saves. */
const compressFrom = 4;

/** Compressed, since an outage repeats one stack trace a million times. */
export function packTroubles(troubles: readonly Trouble[]): Datum {
  return Datum.of(troubles.length < compressFrom ? troubles : deflateRawSync(encode(troubles), { level: 1 }));
}

export function loadTroubles(datum: Datum): Eventually<readonly Trouble[]> {
  return andThen(
    datum.load(),
    (data) => (data instanceof Uint8Array ? decode(inflateRawSync(data)) : data) as Trouble[],
  );
}

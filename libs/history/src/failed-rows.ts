import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { andThen, type Eventually } from '@spillway/base';
import { decode, encode, Datum } from '@spillway/values';
import type { FailedRow } from './entries.ts';

/** Below this, compressing costs more than it saves. */
const compressFrom = 4;

/** Compressed, since an outage repeats one stack trace a million times. */
export function packFailedRows(troubles: readonly FailedRow[]): Datum {
  return Datum.of(troubles.length < compressFrom ? troubles : deflateRawSync(encode(troubles), { level: 1 }));
}

export function loadFailedRows(datum: Datum): Eventually<readonly FailedRow[]> {
  return andThen(
    datum.load(),
    (data) => (data instanceof Uint8Array ? decode(inflateRawSync(data)) : data) as FailedRow[],
  );
}

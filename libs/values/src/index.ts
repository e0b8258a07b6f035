export { chunkBytes, Chunker, chunkRows } from './chunker.ts';
export { feed, inBatches, inChunks, isAsyncIterable, rowStream, untilAborted, type RowStream } from './row-stream.ts';
export { decode, digest, encode } from './codec.ts';
export { copy, setField, withField } from './copy.ts';
export {
  Datum,
  isAddress,
  nothing,
  smallBytes,
  type BlobAddress,
  type BlobReader,
  type DatumAddress,
} from './datum.ts';
export { weigh } from './weigh.ts';
export { interleave, weave } from './interleave.ts';
export { fromWire, toForm, toWire } from './value-forms.ts';
export type { StoredDatum, ValueRef, WireValue } from './value-forms.ts';
export {
  Fields,
  isNothing,
  rowCount,
  Rows,
  rowsOf,
  rowsThatFit,
  sizeOfSlice,
  snapshotOf,
  valueOf,
  type Slice,
  type Value,
} from './value.ts';
export { datumFrom } from './value-forms.ts';
export { fromForm } from './value-forms.ts';
export { encodeForNow } from './codec.ts';

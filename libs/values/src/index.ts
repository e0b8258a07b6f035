export { chunkBytes, Chunker, chunkRows, tableRows } from './chunker.ts';
export {
  feed,
  headStartOn,
  inBatches,
  inChunks,
  isAsyncIterable,
  rowStream,
  tablesIn,
  tableStream,
  untilAborted,
  type RowStream,
} from './row-stream.ts';
export { decode, digest, encode, encodeForNow } from './codec.ts';
export { copy, setField, withField } from './copy.ts';
export {
  Datum,
  isAddress,
  nothing,
  sizeOfSlice,
  smallBytes,
  type Slice,
  type BlobAddress,
  type BlobReader,
  type DatumAddress,
} from './datum.ts';
export { groupsAsValue, groupsIn, keptGroups, madeGroups, rowsOfGroups, type Groups } from './groups.ts';
export { weigh } from './weigh.ts';
export { interleave, weave } from './interleave.ts';
export { datumFrom, flatSlices, fromForm, toForm, type StoredDatum, type ValueRef } from './value-forms.ts';
export { fromWire, toWire, type SharedParts, type WireValue } from './wire.ts';
export {
  Fields,
  isNothing,
  rowCount,
  Rows,
  rowsOf,
  rowsThatFit,
  wouldSplitTable,
  snapshotOf,
  valueOf,
  type Value,
} from './value.ts';
export { asBase, chunksOf, copyOfRows, hasTables, inPlaceOf, madeFrom, noRowsFrom } from './table-values.ts';
export { editOf, resultFrom, rowByRow, tablesOf, type Output } from './table-values.ts';
export {
  fineFractionOf,
  fineIsoDate,
  fineTime,
  isFinerThanMs,
  isoDate,
  isoTime,
  readIso,
} from './spelling/iso-date.ts';
export { exactValueOf, isRounded, narrow, numberFrom, numeralOf } from './spelling/numbers.ts';
export { parseJson } from './spelling/parse-json.ts';
export { cellsOf, decimalFrom, numeralAt } from './tables/cells.ts';
export { originsIn, type Origin } from './tables/inherit.ts';
export { checkAndDeclare, checkCell, checkRow, checkRows, declare } from './tables/declared/declare.ts';
export { namedTypes, parseDeclared, type DeclaredColumns, type DeclaredType } from './tables/declared/parse-type.ts';
export { Differences } from './tables/differences.ts';
export { fieldOf, isRow, objectsFrom, type Getter } from './tables/objects.ts';
export { cellTaker, columnIn, rowsIn, rowTaker, sliceTable, tableOf, takeRows, valuesOf } from './tables/table.ts';
export { allColumnsOf, usualSpelling, type Column, type Table } from './tables/table.ts';
export { loadTables, rowsInAll } from './tables/load.ts';
export { childTypesOf, isSameType, widthOf, type DataType, type Field } from './tables/types.ts';
export { appendOffsets, concatVectors, nullVector, sliceVector, textVector, type Vector } from './tables/vector.ts';
export { fitCheck, nameOfType, type FitCheck } from './tables/from-values/fit.ts';
export { typeOfShape, unusableName, widen, widenAll, type Shape } from './tables/from-values/infer.ts';
export { vectorOf } from './tables/from-values/to-vector.ts';

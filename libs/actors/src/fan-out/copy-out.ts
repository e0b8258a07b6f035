import { chunkRows, copyOfRows, Rows, type Datum } from '@spillway/values';

/** Up to here, merged rows stay in the chunks that they came in. Beyond it, a list of small slices costs more than a copy. */
export const mostSlices = 4 * chunkRows;

/** Records a chunk, and resolves with whether to go on. */
export type StoreChunk = (chunk: Datum) => Promise<boolean>;

/** Copies each part into a chunk of its own. */
export async function copyOut(parts: Iterable<Rows>, store: StoreChunk): Promise<Rows> {
  const rows = new Rows();
  for (const part of parts) {
    const chunk = await copyOfRows(part);
    if (!(await store(chunk))) break;
    rows.add(chunk);
  }
  return rows;
}

import { chunkRows, Datum, Rows } from '@spillway/values';

/** Up to here, merged rows stay in the chunks that they came in. Beyond it, a list of small slices costs more than a copy. */
export const mostSlices = 4 * chunkRows;

/** Copies each part into a chunk of its own. `store` records one, and resolves with whether to go on. */
export async function copyOut(parts: Iterable<Rows>, store: (chunk: Datum) => Promise<boolean>): Promise<Rows> {
  const rows = new Rows();
  for (const part of parts) {
    const chunk = Datum.of(await part.load());
    if (!(await store(chunk))) break;
    rows.add(chunk);
  }
  return rows;
}

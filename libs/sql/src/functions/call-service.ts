import { PipelineError } from '@spillway/base';
import { fetchJson, type LookupContext } from 'spillway/connectors';
import type { Row } from '../tables/rows.ts';

/**
 * Posts rows as a JSON array, and gives the rows of the answer: an array, or an object with one under `data`. No rows
 * make no request. Rejects as `fetchJson` does, and with `invalidData` for another kind of answer.
 */
export async function callService<R = Row>(url: string, rows: readonly object[], ctx?: LookupContext): Promise<R[]> {
  if (rows.length === 0) return [];
  const answer = await fetchJson(url, { json: rows, signal: ctx?.signal });
  const found = Array.isArray(answer) ? answer : (answer as { data?: unknown } | null)?.data;
  if (Array.isArray(found) && found.every((row) => typeof row === 'object' && !Array.isArray(row))) return found as R[];
  throw new PipelineError(
    `${new URL(url).origin} did not answer with rows. It must give an array of objects, or { "data": […] }.`,
    {
      kind: 'invalidData',
      code: 'NOT_ROWS',
    },
  );
}

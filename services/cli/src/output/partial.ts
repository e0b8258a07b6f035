import { writeRows } from 'spillway/connectors';
import { untilAborted, type Session } from '../session.ts';
import { printJson, printValue } from '../terminal/json.ts';
import { note } from '../terminal/streams.ts';
import { counted } from '../terminal/text.ts';
import { inColumnOrder } from './column-order.ts';
import { exitStatus } from './exit-status.ts';
import type { OutcomeOptions } from './outcome.ts';

/** Hands over the rows that a run has done so far, and says how it stands. */
export async function deliverPartial(
  { runtime, signal }: Session,
  id: string,
  options: OutcomeOptions,
): Promise<number> {
  const { output, escapeFormulas, json } = options;
  // Before the rows, so that a run which is said to have ended has given them all.
  const { status, revision } = await runtime.inspect(id);
  const stream = runtime.rows(id, { partial: true });
  const rows = output === undefined ? await untilAborted(collected(stream), signal) : undefined;
  const count = rows?.length ?? (await writeRows(output as string, stream, { signal, escapeFormulas }));
  const value = await inColumnOrder(rows, () => stream);
  if (json) await printJson({ id, status, revision, value });
  else if (rows) await printValue(value);
  const news = status === 'succeeded' ? 'has succeeded' : status === 'failed' ? 'has failed' : `is ${status}`;
  note(`Run ${id} ${news}, with ${counted(count, 'row')} of its result done${rows ? '' : `, now in ${output}`}.`);
  return exitStatus.succeeded;
}

async function collected(stream: AsyncIterable<unknown>): Promise<unknown[]> {
  const rows: unknown[] = [];
  for await (const row of stream) rows.push(row);
  return rows;
}

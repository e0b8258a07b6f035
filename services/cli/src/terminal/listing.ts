import type { Page } from 'spillway';
import { printJson } from './json.ts';
import { note, print, stdoutWidth } from './streams.ts';
import { table, type Cell } from './table.ts';
import { quoted } from './text.ts';

export interface Listing<T> {
  /** What to say if there are no items. */
  readonly none: string;
  /** By heading. The last is fitted to a terminal. */
  readonly columns: Readonly<Record<string, (item: T) => Cell>>;
}

/** Prints a table, or `{ items, next }` as JSON. */
export async function printListing<T>(page: Page<T>, { none, columns }: Listing<T>, json = false): Promise<void> {
  const rows = json ? [] : page.items.map((item) => Object.values(columns).map((cell) => cell(item)));
  if (json) await printJson(page);
  else if (rows.length > 0) await print(table(Object.keys(columns), rows, stdoutWidth()).join('\n'));
  else if (page.next === undefined) note(none);
  if (!json && page.next !== undefined) note(`For more, add: --cursor ${quoted(page.next)}`);
}

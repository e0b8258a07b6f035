// Every system runs these same functions, so nothing here may import one of them.

export interface Item {
  id: number;
  score: number;
  text: string;
}

/** About 200 bytes. Any 1,000 in a row have distinct scores, so a top 20 does not depend on the order of a union. */
export const item = (id: number): Item => ({
  id,
  score: (id * 7919) % 1000,
  text: `item ${id} `.padEnd(180, 'abcdefghij'),
});
export const items = (from: number, count: number) => Array.from({ length: count }, (_, at) => item(from + at));

export const partitionSize = 100;
export const rankSize = 75;
export const recallOffsets = [0, 100, 200];
export const retryDelayMs = 1;

export const bump = async (row: Item) => ({ ...row, score: row.score + 1 });
export const bumpAll = async (rows: Item[]) => rows.map((row) => ({ ...row, score: row.score + 1 }));
export const recall = async (user: number, offset: number) => items(user + offset, 100);
export const top = async (rows: Item[]) => rows.sort((a, b) => b.score - a.score).slice(0, 20);

export async function flakyBump(row: Item, attempt: number): Promise<Item> {
  if (row.id % 10 === 0 && attempt === 1) throw new Error('Busy.');
  return bump(row);
}

export const cut = <Row>(rows: Row[], size: number): Row[][] =>
  Array.from({ length: Math.ceil(rows.length / size) }, (_, at) => rows.slice(at * size, (at + 1) * size));

/** Many times faster than `flat`, which would be counted against the peers. */
export const joined = <Row>(parts: Row[][]): Row[] => ([] as Row[]).concat(...parts);

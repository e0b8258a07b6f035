/** Names ignore case, and how an accent is encoded. */
export function fold(name: string): string {
  return name.normalize().toLowerCase();
}

/** `name` as `known` spells it. */
export function spellingIn(known: readonly string[], name: string): string | undefined {
  return known.includes(name) ? name : known.find((each) => fold(each) === fold(name));
}

/** Starts the names of the tables and columns that the compiler adds. No result has such a column. */
export const hidden = 'spillway:';

/** Leaves out what is undefined, so that a view prints and compares as it reads. */
export function defined<T extends object>(fields: T): T {
  const kept: Partial<T> = {};
  for (const name in fields) if (fields[name] !== undefined) kept[name] = fields[name];
  return kept as T;
}

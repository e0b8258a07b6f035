export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

/** Leaves out what is undefined or empty. */
export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}?${search.replaceAll('%2F', '/')}` : path;
}

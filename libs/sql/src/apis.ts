import { channel, subscribe, unsubscribe } from 'node:diagnostics_channel';

/** The pipeline's name for each API. */
export type Apis = Record<string, string>;

// Found by name, so that it also works between two copies of the package.
const compiled = channel('spillway.sql.apis');

export function announceApis(apis: Apis): void {
  compiled.publish(apis);
}

/** What `load` gives, and the APIs that CREATE API declares in whatever SQL is compiled meanwhile. */
export async function withApis<T>(load: () => Promise<T>): Promise<[T, Apis]> {
  let apis: Apis = {};
  const collect = (more: unknown): void => void (apis = { ...apis, ...(more as Apis) });
  subscribe(compiled.name, collect);
  const loaded = await load().finally(() => unsubscribe(compiled.name, collect));
  return [loaded, apis];
}

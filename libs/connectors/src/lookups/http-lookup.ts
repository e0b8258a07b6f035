import { PipelineError } from '@spillway/protocol';
import { fetchJson, type FetchJsonOptions } from './fetch-json.ts';
import { keyText, type LookupContext, type LookupKey } from './lookup.ts';

export type HttpLookupOptions = Pick<FetchJsonOptions, 'method' | 'headers'>;

export type HttpLookup<Row> = (key: LookupKey, ctx?: LookupContext) => Promise<Row | null>;

/**
 * A join's lookup that makes one request for each key. `urlOf` gets the key already percent-encoded, so that it
 * stays one path segment or one query value. A 404 is no match; other failures are those of `fetchJson`.
 */
export function httpLookup<Row = Record<string, unknown>>(
  urlOf: (encodedKey: string) => string | URL,
  options: HttpLookupOptions = {},
): HttpLookup<Row> {
  return async (key, ctx) => {
    const encoded = encodeURIComponent(keyText(key));
    const url = urlOf(encoded);
    if (!staysInPlace(encoded, url, urlOf)) {
      throw new PipelineError(`The key "${encoded}" would name another path than its own. Filter such keys out.`, {
        kind: 'invalidData',
        code: 'INVALID_KEY',
      });
    }
    try {
      return await fetchJson<Row | null>(url, { ...options, signal: ctx?.signal });
    } catch (error) {
      if (error instanceof PipelineError && error.code === 'HTTP_404') return null;
      throw error;
    }
  };
}

/** No encoding keeps "", "." or ".." from naming a parent in a path, though they are harmless in a query. */
function staysInPlace(encoded: string, url: string | URL, urlOf: (key: string) => string | URL): boolean {
  if (!/^\.{0,2}$/.test(encoded)) return true;
  const pathOf = (given: string | URL): string => String(given).split(/[?#]/)[0]!;
  return pathOf(url) === pathOf(urlOf('key'));
}

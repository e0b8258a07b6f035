import { PipelineError } from '@spillway/protocol';
import { quoted } from '../../files/problems.ts';
import { fetchJson, type FetchJsonOptions } from './fetch-json.ts';
import { keyText, type LookupContext, type LookupKey } from '../lookup.ts';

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
  let harmless: string | undefined;
  return async (key, ctx) => {
    const encoded = encodeURIComponent(keyText(key));
    const url = String(urlOf(encoded));
    if (!staysInPlace(encoded, url, (harmless ??= String(urlOf('0'))))) {
      throw new PipelineError(
        `The key ${quoted(encoded)} would change the URL's host or name a parent path. Put the key in a query, or filter such keys out.`,
        {
          kind: 'invalidData',
          code: 'INVALID_KEY',
        },
      );
    }
    try {
      return await fetchJson<Row | null>(url, { ...options, signal: ctx?.signal });
    } catch (error) {
      if (error instanceof PipelineError && error.code === 'HTTP_404') return null;
      throw error;
    }
  };
}

/**
 * Compares a key's URL with that of a harmless key. No encoding keeps a key from extending a host's name, or
 * "", "." and ".." from naming a parent in a path, though they are harmless in a query.
 */
function staysInPlace(encoded: string, url: string, harmless: string): boolean {
  const originOf = (text: string): string | undefined => (URL.canParse(text) ? new URL(text).origin : undefined);
  const beforeQuery = (text: string): string => text.replace(/[?#].*/s, '');
  if (originOf(url) !== originOf(harmless)) return false;
  return !/^\.{0,2}$/.test(encoded) || beforeQuery(url) === beforeQuery(harmless);
}

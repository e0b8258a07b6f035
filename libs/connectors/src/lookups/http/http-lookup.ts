import { PipelineError } from '@spillway/base';
import { quoted } from '../../files/problems.ts';
import { keyText, type LookupContext, type LookupKey } from '../lookup.ts';
import { isHtml } from './body.ts';
import { ask, discard, refusalOf, valueOf } from './fetch-json.ts';
import type { FetchJsonOptions } from './request.ts';

export interface HttpLookupOptions extends Pick<FetchJsonOptions, 'method' | 'headers' | 'maxBytes'> {
  /** Take a 404 as no match even if it is a web page, which is otherwise taken for a wrong URL. */
  readonly allowHtml404?: boolean;
}

export type HttpLookup<Row> = (key: LookupKey, ctx?: LookupContext) => Promise<Row | null>;

const htmlAdvice =
  ' (That is a web page, so check the URL. If the service answers a missing key with one, set allowHtml404.)';

/**
 * A join's lookup that makes one request for each key. `urlOf` gets the key already percent-encoded, so that it
 * stays one path segment or one query value. A 404 that is not a web page is no match; other failures are those of
 * `fetchJson`.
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
    const request = { ...options, signal: ctx?.signal };
    const answer = await ask(url, request);
    // A service may also answer 404 to a request that has lost its credentials.
    if (answer.response.status !== 404 || answer.lostHeaders) return (await valueOf(answer, request)) as Row | null;
    if (isHtml(answer.response) && !options.allowHtml404) throw await refusalOf(answer, htmlAdvice);
    await discard(answer.response);
    return null;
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

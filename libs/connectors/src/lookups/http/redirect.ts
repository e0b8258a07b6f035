import { PipelineError } from '@spillway/base';
import { httpUrl, type JsonRequest } from './request.ts';

const redirects = new Set([301, 302, 303, 307, 308]);

/** Where an answer redirects to, as it is written; null if it does not. */
export function locationOf({ status, headers }: Response): string | null {
  return redirects.has(status) ? headers.get('location') : null;
}

/**
 * The request that follows a redirect. Throws where following could lose a write, make it twice, or hand it to another
 * origin. `fetch` would turn a POST into a GET, and would give another origin the body and all but three headers.
 */
export function redirected(request: JsonRequest, status: number, location: string, place: string): JsonRequest {
  // A header arrives as Latin-1, and servers write UTF-8 in this one.
  const url = httpUrl(Buffer.from(location, 'latin1').toString(), request.url);
  if (!url || url.username || url.password) {
    throw new PipelineError(`${place} redirected to a URL that is not valid, is not HTTP, or holds credentials.`, {
      kind: 'unknown',
      code: 'INVALID_REDIRECT',
    });
  }
  const isSameOrigin = url.origin === request.url.origin;
  const headers = new Headers(isSameOrigin ? request.headers : undefined);
  const refusal = (reason: string): Error =>
    new PipelineError(`${place} answered with status ${status}, ${reason}`, {
      kind: 'logic',
      code: 'REDIRECT_REFUSED',
    });

  if (request.method === 'GET' || request.method === 'HEAD') return { ...request, url, headers };
  // "See Other" says that the request was carried out, and where its result is.
  if (status === 303) {
    headers.delete('content-type');
    headers.delete('content-length');
    return { url, method: 'GET', headers, body: undefined };
  }
  if (!isSameOrigin) {
    throw refusal(`a redirect to ${url.origin}. Only a GET follows to another origin. If you trust it, use its URL.`);
  }
  if (request.method === 'POST' && (status === 301 || status === 302)) {
    throw refusal(
      'a redirect that does not say whether the POST was carried out. Use the URL that it leads to, which may differ only by a final slash, or have the service answer 303 or 308.',
    );
  }
  return { ...request, url };
}

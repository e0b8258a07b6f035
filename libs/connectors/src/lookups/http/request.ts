import { PipelineError } from '@spillway/base';
import { toJson } from '../../files/json/to-json.ts';

export interface FetchJsonOptions {
  /** Default: POST with `json`, and GET without. */
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>> | Headers;
  /** The request's body. */
  readonly json?: unknown;
  /** The longest answer that is accepted, after decompression. Default: 128 MiB. */
  readonly maxBytes?: number;
  /** Nothing else limits how long an answer may take. */
  readonly signal?: AbortSignal;
}

export interface JsonRequest {
  /** Without credentials. */
  readonly url: URL;
  readonly method: string;
  /** The caller's own, and the credentials of the URL. */
  readonly headers: Headers;
  readonly body: string | undefined;
}

export function invalidRequest(message: string): PipelineError {
  return new PipelineError(message, { kind: 'logic', code: 'INVALID_REQUEST' });
}

/** Undefined for anything but an http or https URL. */
export function httpUrl(text: string, base?: URL): URL | undefined {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** Checks the request first, because the errors of `fetch` repeat the URL or the header that they refuse. */
export function requestOf(given: string | URL, options: FetchJsonOptions): JsonRequest {
  const url = httpUrl(String(given));
  if (!url) throw invalidRequest('The URL is not valid. Start it with http:// or https://.');
  const body = options.json === undefined ? undefined : toJson(options.json);
  try {
    const method = options.method?.toUpperCase() ?? (body === undefined ? 'GET' : 'POST');
    const headers = new Headers(options.headers);
    if ((url.username || url.password) && !headers.has('authorization')) {
      const login = decodeURIComponent(`${url.username}:${url.password}`);
      headers.set('authorization', `Basic ${Buffer.from(login).toString('base64')}`);
    }
    url.username = url.password = '';
    new Request(url, { method, body: body && '' });
    return { url, method, headers, body };
  } catch {
    throw invalidRequest(
      `The request to ${url.origin} is not valid. Check its method, headers and credentials; a GET has no body.`,
    );
  }
}

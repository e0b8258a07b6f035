import { kindOfStatus, PipelineError, retryAfterMs } from '@spillway/protocol';
import { parseJson } from '../../files/json/parse-json.ts';
import { toJson } from '../../files/json/to-json.ts';

export interface FetchJsonOptions {
  /** Default: POST with `json`, and GET without. */
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string>> | Headers;
  /** The request's body. */
  readonly json?: unknown;
  readonly signal?: AbortSignal;
}

/**
 * Makes one request and parses its answer; an empty one gives null. Rejects with a PipelineError whose kind, code
 * and `retryAfterMs` come from the response, or with the signal's reason. Messages name the URL's origin only,
 * since tokens are put in paths as well as in queries.
 */
export async function fetchJson<T = unknown>(url: string | URL, options: FetchJsonOptions = {}): Promise<T> {
  const { target, init } = requestOf(url, options);
  const place = `${init.method} ${target.origin}`;
  let response: Response;
  let text = '';
  try {
    response = await fetch(target, init);
    if (response.ok) text = await response.text();
    else await response.body?.cancel().catch(() => {});
  } catch (error) {
    options.signal?.throwIfAborted();
    throw unanswered(place, error);
  }

  const { status } = response;
  if (!response.ok) {
    throw new PipelineError(`${place} answered with status ${status}.`, {
      kind: kindOfStatus(status) ?? 'unknown',
      code: `HTTP_${status}`,
      retryAfterMs: retryAfterMs(response.headers, Date.now()),
    });
  }
  try {
    return (text === '' ? null : parseJson(text)) as T;
  } catch {
    const type = response.headers.get('content-type') ?? 'no content type';
    throw new PipelineError(`${place} answered with a body that is not JSON (${type}). Check the URL.`, {
      kind: 'invalidData',
      code: 'INVALID_JSON',
    });
  }
}

/** Checks the request first, because the errors of `fetch` repeat the URL or the header that they refuse. */
function requestOf(
  url: string | URL,
  { method, headers, json, signal }: FetchJsonOptions,
): { target: URL; init: RequestInit } {
  const invalid = (message: string): Error => new PipelineError(message, { kind: 'logic', code: 'INVALID_REQUEST' });
  const target = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (!target || !/^https?:$/.test(target.protocol))
    throw invalid('The URL is not valid. Start it with http:// or https://.');
  const body = json === undefined ? undefined : toJson(json);
  try {
    const all = new Headers(headers);
    if (!all.has('accept')) all.set('accept', 'application/json');
    if (body !== undefined && !all.has('content-type')) all.set('content-type', 'application/json');
    if ((target.username || target.password) && !all.has('authorization')) {
      all.set(
        'authorization',
        `Basic ${Buffer.from(decodeURIComponent(`${target.username}:${target.password}`)).toString('base64')}`,
      );
    }
    target.username = target.password = '';
    const init = { method: method?.toUpperCase() ?? (body === undefined ? 'GET' : 'POST'), headers: all, body };
    new Request(target, init);
    return { target, init: { ...init, signal } };
  } catch {
    throw invalid(
      `The request to ${target.origin} is not valid. Check its method, headers and credentials; a GET has no body.`,
    );
  }
}

function unanswered(place: string, error: unknown): PipelineError {
  const { code, message } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  // A refused certificate, a redirect loop or a port that fetch blocks will be the same next time.
  const isLasting = code === undefined || /CERT|SIGNATURE|ERR_SSL|ERR_TLS|ERR_INVALID_URL/.test(code);
  return new PipelineError(`${place} failed: ${code ?? message.replace(/\S+:\/\/\S+/g, 'a URL')}.`, {
    kind: isLasting ? 'unknown' : /TIMEOUT|TIMEDOUT/.test(code) ? 'timeout' : 'network',
    code,
  });
}

import { PipelineError } from '@spillway/base';
import { kindOfStatus, retryAfterMs } from '@spillway/failures';
import { parseJson } from '@spillway/values';
import { quoted } from '../../files/problems.ts';
import { charsetOf, decode, readBytes } from './body.ts';
import { proxyFor } from './proxy.ts';
import { reasonOf } from './reason.ts';
import { locationOf, redirected } from './redirect.ts';
import { invalidRequest, requestOf, type FetchJsonOptions, type JsonRequest } from './request.ts';
import { send, unanswered } from './send.ts';

const defaultMaxBytes = 128 * 2 ** 20;
/** The text of a longer answer might not fit in a string. */
const largestMaxBytes = 500 * 2 ** 20;
const maxRedirects = 20;

/** The answer at the end of any redirects, with its body still to be read. */
export interface Answer {
  readonly response: Response;
  /** The first request, and each that followed a redirect. */
  readonly requests: readonly JsonRequest[];
  /** Whether a redirect to another origin left the caller's headers behind. */
  readonly lostHeaders: boolean;
  /** Begins each message. It names origins only, since tokens are put in paths as well as in queries. */
  readonly place: string;
}

/**
 * Makes one request and parses its answer; an empty one gives null. Rejects with a PipelineError whose kind, code,
 * reason and `retryAfterMs` come from the response, or with the signal's reason. Only the signal limits the wait for
 * an answer. Headers and the body are sent to the URL's origin only.
 */
export async function fetchJson<T = unknown>(url: string | URL, options: FetchJsonOptions = {}): Promise<T> {
  return (await valueOf(await ask(url, options), options)) as T;
}

/** Sends the request, and follows the redirects that are safe to follow. */
export async function ask(url: string | URL, options: FetchJsonOptions): Promise<Answer> {
  const { signal, maxBytes = defaultMaxBytes } = options;
  if (!(maxBytes >= 1 && maxBytes <= largestMaxBytes))
    throw invalidRequest(`maxBytes is ${maxBytes}. Give a number from 1 to ${largestMaxBytes}.`);
  const first = requestOf(url, options);
  const requests: JsonRequest[] = [];
  for (let request = first; ;) {
    requests.push(request);
    const proxy = proxyFor(request.url);
    const lostHeaders = request !== first && hasOwnHeaders(first) && !hasOwnHeaders(request);
    const route = [
      request.url.origin !== first.url.origin && `redirected to ${request.url.origin}`,
      lostHeaders && 'without your headers',
      proxy && `through the proxy ${proxy.origin}`,
    ].filter(Boolean);
    const place = `${first.method} ${first.url.origin}${route.length > 0 ? ` (${route.join(', ')})` : ''}`;

    const response = await orUnanswered(send(request, proxy, signal), place, signal);
    const location = locationOf(response);
    if (location === null) return { response, requests, lostHeaders, place };
    await discard(response);
    if (requests.length > maxRedirects) {
      throw new PipelineError(`${place} redirected more than ${maxRedirects} times. Check the URL.`, {
        kind: 'unknown',
        code: 'INVALID_REDIRECT',
      });
    }
    request = redirected(request, response.status, location, place);
  }
}

/** The failure for an answer with an error status. `advice` follows the service's own reason. */
export async function refusalOf({ response, requests, place }: Answer, advice = ''): Promise<PipelineError> {
  const { status, headers } = response;
  const reason = await reasonOf(response, requests);
  return new PipelineError(`${place} answered with status ${status}${reason ? `: ${reason}` : '.'}${advice}`, {
    kind: kindOfStatus(status) ?? 'unknown',
    code: `HTTP_${status}`,
    retryAfterMs: retryAfterMs(headers, Date.now()),
  });
}

/** The JSON of a successful answer. Rejects for any other. */
export async function valueOf(answer: Answer, options: FetchJsonOptions): Promise<unknown> {
  const { response, place } = answer;
  const { signal, maxBytes = defaultMaxBytes } = options;
  if (!response.ok) {
    const refusal = await refusalOf(answer);
    signal?.throwIfAborted();
    throw refusal;
  }

  const unusable = (code: string, what: string): Error =>
    new PipelineError(`${place} answered with ${what}`, { kind: 'invalidData', code });
  const bytes = await orUnanswered(readBytes(response, maxBytes), place, signal);
  if (bytes.length === 0) return null;
  if (bytes.length > maxBytes)
    throw unusable('ANSWER_TOO_LARGE', `more than ${maxBytes} bytes. Ask for less at a time, or raise maxBytes.`);
  const charset = charsetOf(response);
  const text = decode(bytes, charset);
  if (text === undefined) {
    throw unusable(
      'INVALID_TEXT',
      `a body that cannot be read as ${charset}. The service must send UTF-8, or name its charset in Content-Type.`,
    );
  }
  try {
    return text === '' ? null : parseJson(text);
  } catch {
    const type = response.headers.get('content-type');
    throw unusable(
      'INVALID_JSON',
      `a body that is not JSON (${type ? quoted(type) : 'no content type'}). Check the URL.`,
    );
  }
}

/** Frees the connection of an answer whose body is not wanted. */
export async function discard({ body }: Response): Promise<void> {
  await body?.cancel().catch(() => {});
}

function hasOwnHeaders({ headers }: JsonRequest): boolean {
  return [...headers.keys()].some((name) => !/^(accept|content-)/.test(name));
}

async function orUnanswered<T>(work: Promise<T>, place: string, signal: AbortSignal | undefined): Promise<T> {
  try {
    return await work;
  } catch (error) {
    signal?.throwIfAborted();
    throw unanswered(place, error);
  }
}

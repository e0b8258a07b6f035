import { attempt, read } from './read-thrown.ts';
import { isSecretName, looksRandom } from './redact.ts';
import { retryAfterMs } from './retry-after.ts';

/** The headers that explain an answer. Any other may hold a credential. */
const tellingHeader = /^(?:content-type|date|retry-after(?:-ms)?|x-should-retry)$|request-?id$|rate-?limit|errortype$/;
/** The headers of a request whose values are no secret, and that an answer may well quote. */
const plainHeader = /^(?:accept|content-|user-agent|host|origin|referer)|(?:version|-id)$/;

const jsonField = /"([\w -]{1,64})":"((?:\\.|[^"\\]){1,512})"/g;

const answerKeys = ['status', 'statusCode', 'response', '$response', '$metadata'];

/** What the error of an HTTP client says of the answer, wherever that client keeps it. */
export function answerOf(error: object, now: number): { status?: number; retryAfterMs?: number } {
  if (!answerKeys.some((key) => key in error)) return {};
  const response = read(error, 'response') ?? read(error, '$response');
  const status = [
    read(error, 'status'),
    read(response, 'status'),
    read(response, 'statusCode'),
    read(read(error, '$metadata'), 'httpStatusCode'),
  ].find((found) => typeof found === 'number');
  const given = read(response, 'headers') ?? read(error, 'headers') ?? read(error, 'responseHeaders');
  if (!given) return { status };
  const headers = tellingHeaders(given);
  return { status, retryAfterMs: retryAfterMs({ get: (name) => headers[name] ?? null }, now) };
}

/** Those of `headers` that may be kept, by their names in lower case. */
export function tellingHeaders(headers: unknown): Record<string, string> {
  return Object.fromEntries(pairsOf(headers).filter(([name]) => tellingHeader.test(name)));
}

/** The credentials of the request that an error carries, since a service may quote them in any words. */
export function credentialsSent(error: unknown): string[] {
  const request = read(error, 'config') ?? read(error, 'options') ?? read(error, 'request');
  return request ? credentialsIn(request).filter(looksRandom) : [];
}

/** What may be a credential in a client's request: the values of its headers, and of parameters and fields like `password`. */
export function credentialsIn(request: unknown): string[] {
  const query = attempt(() => new URLSearchParams(/\?(.*)/.exec(String(read(request, 'url')))?.[1]));
  const named = [query, read(request, 'params'), read(request, 'auth')].flatMap(pairsOf);
  const credentials = named.filter(([name]) => name === 'key' || isSecretName(name)).map(([, value]) => value);
  const body = read(request, 'body') ?? read(request, 'data');
  if (typeof body === 'string') {
    for (const [, name = '', value = ''] of body.matchAll(jsonField)) if (isSecretName(name)) credentials.push(value);
  }
  const headers = pairsOf(read(request, 'headers')).filter(([name]) => isSecretName(name) || !plainHeader.test(name));
  return [...credentials, ...headers.flatMap(([, value]) => credentialsInHeader(value))];
}

/** The words of a header's value, without a scheme such as "Bearer" or the names of cookies, and a basic login decoded. */
function credentialsInHeader(value: string): string[] {
  const words = value.replace(/^[a-z]+ +|(?<=^|[\s;])[\w.-]+=(?=[^=])/gi, '').split(/[\s;=]+/, 32);
  if (!/^basic /i.test(value)) return words;
  return [...words, ...Buffer.from(value.slice(6), 'base64').toString().split(/:(.*)/s)];
}

function pairsOf(source: unknown): [name: string, value: string][] {
  if (typeof source !== 'object' || source === null) return [];
  const pairs = (): [string, string][] =>
    (Symbol.iterator in source ? [...(source as Iterable<[string, unknown]>)] : Object.entries(source))
      .slice(0, 200)
      .map(([name, value]) => [name.toLowerCase(), String(value)]);
  return attempt(pairs) ?? [];
}

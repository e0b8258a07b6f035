import { parseJson } from './exact-json.ts';
import { needsToken, savedToken } from './token.ts';

/** An answer that asking again will not change. */
export class Refusal extends Error {}

export interface RequestOptions {
  /** Makes it a POST. */
  readonly body?: object;
  readonly signal?: AbortSignal;
}

/** Calls the API. Rejects with the server's own message, and asks for the token on a 401. */
export async function request(path: string, { body, signal }: RequestOptions = {}): Promise<Response> {
  const token = savedToken();
  const response = await fetch(`api/v1${path}`, {
    signal,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    },
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
  }).catch((cause: unknown) => {
    throw new Error('The server does not answer. Check that spillway serve is running.', { cause });
  });
  if (response.ok) return response;

  if (response.status === 401 && token === savedToken()) needsToken.set(true);
  const answer = (await response.json().catch(() => null)) as { error?: { message?: string } } | null;
  const message = answer?.error?.message ?? `The server answered ${response.status}.`;
  throw response.status < 500 && response.status !== 429 ? new Refusal(message) : new Error(message);
}

export async function requestJson<T>(path: string, options?: RequestOptions): Promise<T> {
  return parseJson(await (await request(path, options)).text()) as T;
}

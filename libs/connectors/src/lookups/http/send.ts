import { PipelineError } from '@spillway/base';
import { kindOfStatus } from '@spillway/failures';
import type { Dispatcher } from 'undici';
import type { JsonRequest } from './request.ts';

/** The part of a dispatcher that `fetch` uses. */
type Dispatching = Pick<Dispatcher, 'dispatch'> & { readonly isMockActive?: boolean };

/** Where Node and every copy of undici keep the dispatcher of `fetch`, which a program may have set for itself. */
const globalKey = Symbol.for('undici.globalDispatcher.1');
const globals = globalThis as { [globalKey]?: Dispatching };

/** `fetch` gives a connection 10 s, which a busy server can exceed. This many come to the system's own two minutes. */
const connectTries = 12;

const proxyAgents = new Map<string, Dispatcher>();

/** Loading undici takes longer than an online request may, so only a proxy does it. */
async function agentOf(proxy: URL): Promise<Dispatcher> {
  const before = globals[globalKey];
  const { ProxyAgent } = await import('undici');
  // Loading it replaces a dispatcher that an older copy has set.
  if (before) globals[globalKey] = before;
  // Proxies commonly allow a tunnel to port 443 only, so plain HTTP is not tunnelled.
  const agent = proxyAgents.get(proxy.href) ?? new ProxyAgent({ uri: proxy.href, proxyTunnel: false });
  proxyAgents.set(proxy.href, agent);
  return agent;
}

/** The proxy's dispatcher or else the global one, without its limits of 300 s on an answer. */
function patient(agent: Dispatcher | undefined): Dispatching {
  return {
    dispatch: (options, handler) =>
      (agent ?? (globals[globalKey] as Dispatching)).dispatch(
        { ...options, headersTimeout: 0, bodyTimeout: 0 },
        handler,
      ),
    // `fetch` reads this to give undici's MockAgent a body that it can match.
    isMockActive: !agent && globals[globalKey]?.isMockActive,
  };
}

/** Sends one request with the global `fetch`, and follows no redirect. Only the signal ends the wait for an answer. */
export async function send(request: JsonRequest, proxy: URL | undefined, signal?: AbortSignal): Promise<Response> {
  const { url, method, body } = request;
  const headers = new Headers(request.headers);
  if (!headers.has('accept')) headers.set('accept', 'application/json');
  if (body !== undefined && !headers.has('content-type')) headers.set('content-type', 'application/json');
  // Typed loosely, since a browser's types for `fetch` have no such option.
  const route: object = { dispatcher: patient(proxy && (await agentOf(proxy))) };
  for (let tries = 1; ; tries++) {
    try {
      return await fetch(url, { method, headers, body, signal, redirect: 'manual', ...route });
    } catch (error) {
      // With no connection, nothing was sent.
      if (tries === connectTries || rootOf(error).code !== 'UND_ERR_CONNECT_TIMEOUT') throw error;
    }
  }
}

/** `fetch` wraps what went wrong in one error or two. */
function rootOf(error: unknown): Partial<NodeJS.ErrnoException> {
  const causeOf = (link: unknown): unknown => (link as Error | undefined)?.cause;
  return Object(causeOf(causeOf(error)) ?? causeOf(error) ?? error) as NodeJS.ErrnoException;
}

/** The failure for an error of `send`, or of reading its answer. */
export function unanswered(place: string, error: unknown): PipelineError {
  const { code, message = '' } = rootOf(error);
  // undici gives a proxy's status only in its message.
  const status = Number(/^Proxy .*\((\d{3})\)/.exec(message)?.[1]);
  if (status) {
    return new PipelineError(`${place} failed: the proxy answered with status ${status}.`, {
      kind: status === 407 ? 'permissionDenied' : (kindOfStatus(status) ?? 'unknown'),
      code: `HTTP_${status}`,
    });
  }
  // A refused certificate or a port that fetch blocks will be the same next time.
  const isLasting = typeof code !== 'string' || /CERT|SIGNATURE|ERR_SSL|ERR_TLS|INVALID_(URL|ARG)/.test(code);
  return new PipelineError(
    `${place} failed: ${code ?? (message.replace(/\S+:\/\/\S+/g, 'a URL') || 'no reason was given')}.`,
    {
      kind: isLasting ? 'unknown' : /TIMEOUT|TIMEDOUT/.test(code) ? 'timeout' : 'network',
      code,
    },
  );
}

import { STATUS_CODES, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { UsageError, type Logger } from '@spillway/base';
import { fastify, type FastifyInstance, type FastifyReply } from 'fastify';
import { Access, defaultHost, type Listening } from './guards/access.ts';
import { cutShort, dropStalledReaders } from './guards/connections.ts';
import { HttpError, httpErrorOf, traceOf } from './errors/errors.ts';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** It needs no token. */
    isPublic?: boolean;
  }
}

/** For a request to arrive whole. Its answer may take as long as the run. */
const requestTimeoutMs = 60_000;

export const standardHeaders = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; img-src 'self' data:; " +
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

/**
 * A server with no routes yet. Whatever is added is behind the checks of `Access`, and fails in one shape.
 * `isCrowded` says whether callers are being turned away, for whom a client that does not read is dropped sooner.
 */
export function createServer(listening: Listening, logger: Logger, isCrowded = (): boolean => false): FastifyInstance {
  const access = new Access(listening);
  const app = fastify({
    requestTimeout: requestTimeoutMs,
    // Node looks for late requests only this often, and by default every 30 s.
    http: { connectionsCheckingInterval: 1000 },
    return503OnClosing: false,
    routerOptions: { maxParamLength: 1000 },
    frameworkErrors: (error, { raw }, reply) => {
      watch(reply.raw);
      cutShort(raw);
      refuse(reply.headers(standardHeaders), httpErrorOf(error));
    },
    clientErrorHandler: refuseUnreadable,
  });
  const watch: (response: ServerResponse) => void = dropStalledReaders(app.server, isCrowded);
  app.addHook('onRequest', ({ headers, routeOptions, socket }, reply, done) => {
    watch(reply.raw);
    // Node still hands over the requests that it had read from a connection that has been dropped.
    if (socket.destroyed) return void reply.hijack();
    reply.headers(standardHeaders);
    access.checkSite(headers);
    if (!routeOptions.config.isPublic) access.checkToken(headers);
    done();
  });
  app.setErrorHandler((error, { method, routeOptions, raw }, reply) => {
    const told = httpErrorOf(error);
    const hasCallerLeft =
      (error as NodeJS.ErrnoException | undefined)?.code === 'ERR_STREAM_PREMATURE_CLOSE' && raw.socket.destroyed;
    if (told.code === 'internal' && !hasCallerLeft)
      logger.error({ method, route: routeOptions.url, ...traceOf(error) }, 'A request failed.');
    if (told.code === 'unauthorized' || told.code === 'forbidden') cutShort(raw);
    refuse(reply, told);
  });
  app.setNotFoundHandler(({ method, url }) => {
    throw noRoute(method, url);
  });
  return app;
}

export function noRoute(method: string, url: string): HttpError {
  return new HttpError('notFound', `There is nothing to ${method} at ${url.replace(/\?.*/, '')}.`);
}

/** Resolves with the server's URL. Rejects with a `UsageError` if the address cannot be had. */
export async function listen(app: FastifyInstance, { host = defaultHost, port }: Listening): Promise<string> {
  await app.ready();
  await app.listen({ host, port }).catch((cause: unknown) => {
    const { code, message } = cause as NodeJS.ErrnoException;
    const why =
      code === 'EADDRINUSE' ? 'it is in use. Choose another with --port.' : `${message}. Check --host and --port.`;
    throw new UsageError(`Cannot listen on port ${port} of ${host}: ${why}`, { cause });
  });
  return `http://${host.includes(':') ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`;
}

function refuse(reply: FastifyReply, { status, headers, body }: HttpError): void {
  void reply.code(status).headers(headers).type('application/json').send(body);
}

/** For what never became a request. */
function refuseUnreadable({ code }: NodeJS.ErrnoException, socket: Socket): void {
  const { status, body } =
    code === 'ERR_HTTP_REQUEST_TIMEOUT'
      ? new HttpError('timeout', `The request did not arrive within ${requestTimeoutMs} ms.`)
      : code === 'HPE_HEADER_OVERFLOW'
        ? new HttpError('tooLarge', 'The URL and headers are too large.')
        : new HttpError('invalid', 'This is not an HTTP/1.1 request.');
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\nconnection: close\r\ncontent-type: application/json`;
  if (socket.writable) socket.write(`${head}\r\ncontent-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  socket.destroy();
}

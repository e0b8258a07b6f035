import send from '@fastify/send';
import type { FastifyInstance } from 'fastify';
import { whenClosed } from './response-close.ts';
import { noRoute } from './server.ts';

/** The files hold no data, and a browser cannot add a token when it loads a page. */
export function addDashboard(app: FastifyInstance, root: string): void {
  app.get('/*', { config: { isPublic: true } }, async ({ method, url, raw }, reply) => {
    const options = { root, dotfiles: 'ignore', acceptRanges: false, cacheControl: false } as const;
    const { statusCode, headers, stream } = await send(raw, url.replace(/\?.*/, ''), options);
    // Fastify leaves the file open if the client goes while this answer waits behind another.
    whenClosed(reply.raw, () => stream.destroy());
    if (statusCode !== 200 && statusCode !== 304) throw noRoute(method, url);
    return reply.code(statusCode).headers(headers).header('cache-control', 'no-cache').send(stream);
  });
}

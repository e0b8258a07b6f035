import { randomBytes } from 'node:crypto';
import type { FastifyInstance } from 'fastify';
import { bearerIn, digestOf, howToGetToken } from './access.ts';
import { HttpError } from '../errors/errors.ts';

/**
 * Lets the dashboard trade the one-time token of a link for the server's own. A link cannot hold the server's, because a
 * browser keeps every link that it opens in its history. Returns a function that makes a one-time token.
 */
export function addSignIn(app: FastifyInstance, token: string | false): () => string {
  const unused = new Set<string>();
  const keyOf = (oneTime: string): string => digestOf(oneTime).toString('hex');
  app.get('/sign-in', { config: { isPublic: true }, exposeHeadRoute: false }, ({ headers }) => {
    if (unused.delete(keyOf(bearerIn(headers) ?? ''))) return { token };
    throw new HttpError('unauthorized', `This link has been used, so the token is needed. ${howToGetToken}`);
  });
  return () => {
    const oneTime = randomBytes(16).toString('hex');
    unused.add(keyOf(oneTime));
    return oneTime;
  };
}

import type { FastifyInstance } from 'fastify';
import type { Logger } from 'spillway';
import type { Listening } from './guards/access.ts';
import { HttpError, httpErrorOf } from './errors/errors.ts';
import { createServer, listen } from './server.ts';

export interface Probed {
  /** Rejects, saying why, if it is not. */
  ready(): Promise<void>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
}

/** Serves only the probes, for as long as the process lives. `probed` gives nothing while the worker starts. */
export function serveProbes(probed: () => Probed | undefined, listening: Listening, logger: Logger): Promise<string> {
  const app = createServer(listening, logger);
  const started = (): Probed => {
    const found = probed();
    if (!found) throw new HttpError('unavailable', 'The worker is starting.');
    return found;
  };
  addProbes(app, { ready: () => started().ready(), metrics: () => started().metrics() });
  return listen(app, listening);
}

export function addProbes(app: FastifyInstance, probed: Probed): void {
  const open = { config: { isPublic: true } };
  // It does not ask the store: a restart would not mend an outage.
  app.get('/healthz', open, () => ({ status: 'ok' }));
  // Anyone may ask, so those who ask at once share one question to the store.
  let checking: Promise<void> | undefined;
  app.get('/readyz', open, async () => {
    try {
      await (checking ??= probed.ready().finally(() => (checking = undefined)));
    } catch (error) {
      // An error's own message can name the store's servers or files.
      const { code, message } = httpErrorOf(error);
      throw new HttpError('unavailable', code === 'internal' ? 'The worker is not ready.' : message);
    }
    return { status: 'ready' };
  });
  app.get('/metrics', async (_, reply) => {
    const text = await probed.metrics();
    return reply.type('text/plain; version=0.0.4; charset=utf-8').send(text);
  });
}

import { errorCodes, type FastifyInstance } from 'fastify';
import type { Runtime } from 'spillway';
import { toJson } from 'spillway/connectors';
import * as v from 'valibot';
import { defaultMaxBodyBytes } from './guards/body-cost.ts';
import { sendJson } from './guards/connections.ts';
import { bodyTooLarge, checkContentType, parseBody } from './guards/json-body.ts';
import { openApiDocument } from './openapi.ts';
import { checked, prefix, route, type Route } from './route.ts';
import { insightRoutes } from './routes/insight.ts';
import { letterRoutes } from './routes/letters.ts';
import { runRoutes } from './routes/runs.ts';
import { sqlApiRoutes } from './routes/sql-apis.ts';
import type { Limits, Traffic } from './guards/traffic.ts';

function routesWith(apis: Readonly<Record<string, string>>): Route[] {
  const own = [...runRoutes, ...letterRoutes, ...insightRoutes];
  const routes: Route[] = [
    ...own,
    ...sqlApiRoutes(apis, own),
    route({
      name: 'getOpenApi',
      method: 'GET',
      path: '/openapi.json',
      summary: 'This document',
      answers: { 200: v.looseObject({}) },
      handle: () => openApiDocument(routes),
    }),
  ];
  return routes;
}

export interface ApiOptions extends Limits {
  /** Lets callers make their runs fail or slow down, with `faults`. Default false. */
  readonly allowRehearsal?: boolean | undefined;
  /** The pipeline of each `CREATE API`, by the API's name. */
  readonly apis?: Readonly<Record<string, string>>;
}

export function addApi(app: FastifyInstance, runtime: Runtime, traffic: Traffic, options: ApiOptions): void {
  const { maxBodyBytes = defaultMaxBodyBytes, allowRehearsal = false, apis = {} } = options;
  const { stopping } = traffic;
  // As bytes, which only a route that exists goes on to parse.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_, bytes, done) => done(null, bytes));

  for (const one of routesWith(apis)) {
    const { method, path, lane = 'others' } = one;
    app.route<{ Params: { id?: string }; Body: Buffer | undefined }>({
      method,
      url: prefix + path,
      bodyLimit: maxBodyBytes,
      exposeHeadRoute: false,
      onRequest: ({ headers }, reply, done) => {
        if (method === 'POST') checkContentType(headers);
        traffic.admit(lane, reply.raw);
        done();
      },
      errorHandler: (error, _, reply) => {
        if (!(error instanceof errorCodes.FST_ERR_CTP_BODY_TOO_LARGE)) throw error;
        // Fastify would hang up, and a caller that is still sending would get a reset instead of the reason.
        reply.removeHeader('connection');
        throw bodyTooLarge(maxBodyBytes);
      },
      handler: async (request, reply) => {
        const query = checked('query', one.query, request.query);
        const body = checked('body', one.body, request.body ? parseBody(request.body, maxBodyBytes) : {});
        const { id = '' } = request.params;
        const answer = await one.handle({ runtime, id, query, body, reply, stopping, allowRehearsal });
        return reply.sent ? reply : sendJson(reply, toJson(answer));
      },
    });
  }
}

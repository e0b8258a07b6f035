import { toJsonSchema, toJsonSchemaDefs, type ConversionConfig, type JsonSchema } from '@valibot/to-json-schema';
import type * as v from 'valibot';
import { howToGetToken } from './guards/access.ts';
import { prefix, type Route } from './route.ts';
import { error, named } from './schemas/answers.ts';

const conversion: ConversionConfig = {
  target: 'draft-2020-12',
  // A query's text is described as what it is read as.
  typeMode: 'output',
  overrideRef: ({ referenceId }) => `#/components/schemas/${referenceId}`,
};

export function openApiDocument(routes: readonly Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes)
    (paths[route.path.replace(':id', '{id}')] ??= {})[route.method.toLowerCase()] = operationOf(route);
  return {
    openapi: '3.1.0',
    info: { title: 'Spillway', version: '1' },
    servers: [{ url: prefix }],
    security: [{ token: [] }, {}],
    paths,
    components: {
      schemas: toJsonSchemaDefs(named, conversion),
      securitySchemes: {
        token: {
          type: 'http',
          scheme: 'bearer',
          description: `Needed unless the server has --no-token. ${howToGetToken}`,
        },
      },
    },
  };
}

function operationOf({ name, path, summary, lane, query, body, answers }: Route): object {
  const inPath = path.includes(':id') ? [{ name: 'id', in: 'path', required: true, schema: { type: 'string' } }] : [];
  const inQuery = Object.entries((query && schemaOf(query).properties) ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema,
  }));
  const type = lane === 'streams' ? 'text/event-stream' : undefined;
  const responses = Object.entries(answers).map(([status, schema]): [string, object] => [
    status,
    { description: status === '202' ? 'Accepted' : 'OK', content: contentOf(schema, type) },
  ]);
  return {
    operationId: name,
    summary,
    parameters: [...inPath, ...inQuery],
    requestBody: body && { required: true, content: contentOf(body) },
    responses: {
      ...Object.fromEntries(responses),
      default: { description: 'An error. 429 and 503 have Retry-After.', content: contentOf(error) },
    },
  };
}

function contentOf(schema: v.GenericSchema, type = 'application/json'): object {
  return { [type]: { schema: schemaOf(schema) } };
}

function schemaOf(schema: v.GenericSchema): JsonSchema {
  const { $schema, $defs, ...rest } = toJsonSchema(schema, { ...conversion, definitions: named });
  return rest;
}

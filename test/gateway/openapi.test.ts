import { expect } from 'vitest';
import { z } from 'zod';
import { onBothEngines } from '../support/harness.ts';
import { served } from './served.ts';

onBothEngines('the OpenAPI document', (it) => {
  it('describes every field that the routes answer with', async ({ site }) => {
    const { api } = await served(site);
    const { id, losses } = (await api.post('/runs', { pipeline: 'summed', input: [1, -1] })).json;
    const { text } = await api.get('/openapi.json');
    const { paths, components } = JSON.parse(text.replaceAll('#/components/schemas/', '#/$defs/'));
    const bodies: Record<string, object> = {
      '/runs': { pipeline: 'single', input: -1 },
      '/letters/replay': { filter: { run: id }, dryRun: true },
      '/letters/discard': { all: true },
    };
    const checked = [];
    for (const [path, operations] of Object.entries<Record<string, typeof paths>>(paths)) {
      for (const [method, { responses, operationId }] of Object.entries(operations)) {
        const schema = responses[200].content['application/json']?.schema;
        if (!schema) continue;
        const url = path.replace('{id}', path.startsWith('/letters') ? losses[0].deadLetterIds[0] : id);
        const { status, json } = await (method === 'get' ? api.get(url) : api.post(url, bodies[path]));
        expect([path, status]).toEqual([path, 200]);
        const whole = JSON.parse(JSON.stringify({ ...schema, $defs: components.schemas }), (_, node) =>
          node?.type === 'object' && node.required?.length ? { ...node, additionalProperties: false } : node,
        );
        expect([path, z.fromJSONSchema(whole).safeParse(json).error?.issues]).toEqual([path, undefined]);
        checked.push(operationId);
      }
    }
    expect(new Set(checked).size).toBe(19);
    const { RunOutcome, ResultFailure, ResultErrorRecord, Failure } = components.schemas;
    expect(JSON.stringify([RunOutcome, ResultFailure, ResultErrorRecord])).not.toMatch(
      /"stack"|\/(Failure|ErrorRecord)"/,
    );
    expect(Failure.properties).toHaveProperty('stack');
    expect(paths['/runs'].get.parameters).toContainEqual({
      name: 'limit',
      in: 'query',
      schema: { type: 'integer', minimum: 1, maximum: 1000 },
    });
  });
});

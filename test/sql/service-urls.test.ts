import { afterEach, expect, it, vi } from 'vitest';
import { serve } from '../support/http-server.ts';
import { failure, ids, refusal, rows } from './script.ts';

const tables = { t: ids(1) };

afterEach(() => void vi.unstubAllEnvs());

/** A service that answers with the path that was called. `SERVICE` in the environment is its origin. */
async function service(): Promise<{ origin: string; called: unknown[] }> {
  const called: unknown[] = [];
  const origin = await serve(({ url: path }, response) => {
    called.push(path);
    response.end(JSON.stringify([{ path }]));
  });
  vi.stubEnv('SERVICE', origin);
  return { origin, called };
}

it.for([
  "CALL call_service(get('url'), t)",
  "CALL call_service(get_or_default('url', '${SERVICE}/rank'), t) PARTITION BY t SIZE 1",
  "CALL get_or_default('f', 'call_service')(get('url'), t)",
  "IF TIMEIN (SELECT 0) THEN (RETURN CALL call_service(get('url'), t)) ELSE (RETURN t)",
])('sends no rows to a URL that only a param names, in %s', async (text) => {
  const { origin, called } = await service();

  for (const url of [`${origin}/other`, '${SERVICE}/other']) {
    expect((await failure(text, { tables, params: { url } })).message).toContain(
      "The variable 'url' holds a URL that the SQL does not name, so no rows were sent to it.",
    );
  }
  expect(called).toEqual([]);
});

it.for([
  ["CALL call_service('${SERVICE}/a', t)", '/a'],
  ["CALL call_service('${SERVICE}/${SPILLWAY_TEST_UNSET:-b}', t)", '/b'],
  ["CALL call_service(get_or_default('url', '${SERVICE}/c'), t)", '/c'],
  [
    `CREATE SQL FUNCTION post; DEFINE INPUT TABLE t (id INT); RETURN CALL call_service(get('url'), t);
    IF (SELECT get('model') = 'new') THEN (SET 'url' = '\${SERVICE}/new') ELSE (SET 'url' = '\${SERVICE}/old');
    CALL post(t)`,
    '/new',
  ],
] as const)('calls the URL that the SQL names, filled in from the environment, in %s', async ([text, path]) => {
  await service();

  expect(await rows(text, { tables, params: { model: 'new' } })).toEqual([{ path }]);
});

it('says where a URL needs an environment variable that is not set, when the SQL loads', async () => {
  expect(await refusal("CALL call_service('${SPILLWAY_TEST_UNSET}', t)", { tables })).toContain(
    'script.sql:1:19: The environment variable SPILLWAY_TEST_UNSET is not set.',
  );
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { callerOf } from '../cli/caller.ts';
import { natsShells, root, Shell } from '../cli/shell.ts';
import { ids } from './script.ts';

const library = (name: string): string => JSON.stringify(pathToFileURL(join(root, `dist/${name}.js`)).href);

const handlers = `
  import { existsSync } from 'node:fs';
  import { isMainThread } from 'node:worker_threads';
  import { pipeline, wrap } from ${library('index')};
  export const price = wrap((id) => { if (id === 2 && !existsSync('mended')) throw new Error('no price'); return id * 10; }, { onError: 'deadLetter' });
  export const place = wrap(([rows, label]) => rows.map(({ id }) => ({ id, [label]: !isMainThread })), { isolate: true });
  export const reverse = pipeline('reverse', (flow, rows) => flow.step('all', rows, (all) => all.toReversed()));`;

const shop = `CREATE SQL FUNCTION priced;
DEFINE INPUT TABLE items (id INT);
ASSERT SELECT count(*) < 4 FROM items;
RETURN SELECT price(id) AS id FROM items LIMIT CAST(get_or_default('most', '9') AS INT);
CREATE API prices WITH priced;`;

function withHandlers(shell = new Shell()): Shell {
  shell.write('handlers.mjs', handlers);
  return shell;
}

describe('a .sql module', () => {
  it('runs as a script, from a file of rows to another', async () => {
    const shell = new Shell();
    shell.write('in.csv', 'id\n1\n2\n');
    shell.write('sum.sql', 'DEFINE INPUT TABLE t (id INT); SELECT sum(id) AS total FROM t;');

    expect((await shell.run('run', 'sum.sql', '--input', 'in.csv', '--output', 'out.csv')).status).toBe(0);
    expect(shell.read('out.csv').split(/\s+/)).toEqual(['total', '3', '']);
  });

  it.for([
    ['SELECT 1;\nRETURN missing;', /^bad\.sql:2:8: There is no table 'missing'\..*\n {2}RETURN missing;\n {9}\^\n$/],
    ["IMPORT './gone.ts'; SELECT 1", /^bad\.sql:1:8: There is no module .*gone\.ts/],
    ['-- nothing', /^bad\.sql has nothing to run/],
    [Buffer.from('\uFEFFSELECT 1', 'utf16le'), /^bad\.sql is not UTF-8/],
  ] as const)('is refused with status 2 and no stack (%#)', async ([content, message]) => {
    const shell = new Shell();
    writeFileSync(join(shell.dir, 'bad.sql'), content);

    expect(await shell.run('run', 'bad.sql')).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
  });

  it('calls what it imports, and is healed by a replay', async () => {
    const shell = withHandlers();
    shell.write('shop.sql', `IMPORT './handlers.mjs';\n${shop}`);

    expect(await shell.json('run', 'shop.sql', '--input', shell.write('in.json', ids(1, 2)))).toMatchObject({
      value: ids(10),
      losses: [{ failure: { origin: 'shop.sql:5' } }],
    });
    shell.write('mended');
    expect((await shell.run('dlq', 'replay', '--all', '--module', 'shop.sql', '--output', 'out.json')).status).toBe(0);
    expect(JSON.parse(shell.read('out.json'))).toEqual(ids(10, 20));
  });

  it('is explained, and rehearses a failure, by the names of its tables', async () => {
    const shell = new Shell();
    shell.write(
      'a.sql',
      'CACHE TABLE near AS SELECT 1 AS id; CACHE TABLE far AS SELECT 2 AS id; FROM near UNION FROM far;',
    );

    expect(await shell.run('explain', 'a.sql')).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/near[^]*far/),
    });
    expect(await shell.json('run', 'a.sql', '--fail', 'near')).toMatchObject({
      status: 'degraded',
      value: ids(2),
      losses: [{ path: 'a/near', kind: 'branch' }],
    });
  });

  it('is one program with the modules beside it, also in an isolated thread', async () => {
    const shell = withHandlers();
    shell.write(
      'main.sql',
      "CACHE TABLE a AS CALL numbers(); CACHE TABLE b AS CALL reverse(a); CALL place(b, 'isolated');",
    );
    shell.write('lib.sql', 'CREATE SQL FUNCTION numbers; RETURN SELECT range AS id FROM range(2);');
    shell.write(
      'use.mjs',
      `import { openRuntime } from ${library('index')};
      const runtime = await openRuntime({ modules: ['main.sql', 'handlers.mjs', 'lib.sql'] });
      console.log(JSON.stringify((await runtime.run('main')).value));
      await runtime.close();`,
    );

    const { stdout, stderr } = await shell.spawn(process.execPath, ['use.mjs']).ended;

    expect(JSON.parse(stdout || expect.fail(stderr))).toEqual([1, 0].map((id) => ({ id, isolated: true })));
  });
});

describe('on NATS', () => {
  const newShell = natsShells();

  it('a worker runs a SQL function for a server that has no code', async () => {
    const shell = withHandlers(newShell());
    await shell.worker(shell.write('shop.sql', shop), 'handlers.mjs');
    const api = await callerOf(shell, shell.start('serve', '--port', '0'));

    expect((await api.post('/runs', { pipeline: 'priced', input: { items: ids(1) } })).json.value).toEqual(ids(10));
  });
});

describe('CREATE API', () => {
  it('answers with data, status and losses, and tells bad input from a failure', async () => {
    const shell = withHandlers();
    const server = shell.start('serve', shell.write('shop.sql', shop), 'handlers.mjs', '--port', '0');
    const api = await callerOf(shell, server);
    const ask = (items: unknown, more = {}) => api.post('/prices', { data: { items }, ...more });

    expect(await ask(ids(1, 3), { params: { most: 1 }, durable: false })).toMatchObject({
      status: 200,
      json: { data: ids(10), status: 'succeeded', losses: [] },
    });
    expect(await ask(ids(1, 2))).toMatchObject({
      status: 200,
      json: { data: ids(10), status: 'degraded', losses: [{ count: 1 }] },
    });
    expect(await ask([{ id: 'one' }])).toMatchObject({
      status: 422,
      json: { status: 'failed', failure: { kind: 'schema' } },
    });
    expect(await ask(ids(1, 3, 4, 5))).toMatchObject({
      status: 500,
      json: { failure: { kind: 'assertion', origin: 'shop.sql:3' } },
    });
    expect((await ask('rows')).status).toBe(400);
    expect((await api.post('/priced')).status).toBe(404);
    expect((await api.get('/openapi.json')).json.paths['/prices'].post.operationId).toBe('api-prices');
  });

  it('is served from modules that are loaded once', async () => {
    const shell = new Shell();
    shell.write('own.mjs', "export const own = { openTable: () => (console.log('opened'), { read: () => [] }) };");
    shell.write(
      'a.sql',
      "CREATE TABLE t (id INT) WITH ('connector' = 'own'); CREATE SQL FUNCTION f; RETURN t; CREATE API a WITH f;",
    );

    const printed = await shell.start('serve', 'a.sql', 'own.mjs', '--port', '0').printed(/^[^]*api\/v1\/a[^]*/);

    expect(printed.match(/opened/g)).toEqual(['opened']);
  });

  it("cannot take one of the server's own routes", async () => {
    const shell = new Shell();
    shell.write('a.sql', 'CREATE SQL FUNCTION f; RETURN; CREATE API runs WITH f;');

    expect(await shell.run('serve', 'a.sql', '--port', '0')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('Rename the API.'),
    });
  });
});

it('a program with no SQL and no files loads neither DuckDB nor the parser', async () => {
  const shell = new Shell();
  shell.write(
    'hooks.mjs',
    `import { appendFileSync } from 'node:fs';
    export function resolve(name, context, next) { appendFileSync('imports', name + '\\n'); return next(name, context); }`,
  );
  shell.write(
    'use.mjs',
    `import { readFileSync } from 'node:fs';
    import { createRequire, register } from 'node:module';
    register('./hooks.mjs', import.meta.url);
    const loaded = () => readFileSync('imports', 'utf8') + Object.keys(createRequire(import.meta.url).cache).join();
    const heavy = () => [...new Set(loaded().match(/@duckdb|chevrotain/g))].sort();
    const { openRuntime, pipeline } = await import(${library('index')});
    await import(${library('connectors')});
    const { dedup, loadSql } = await import(${library('sql')});
    const fresh = pipeline('fresh', (flow, rows) => flow.step('all', rows, (all) => dedup(all, [], 'id')));
    const runtime = await openRuntime({ pipelines: [fresh] });
    await runtime.run(fresh, [{ id: 1 }]);
    await runtime.close();
    const before = heavy();
    await loadSql('SELECT 1');
    console.log(JSON.stringify([before, heavy()]));`,
  );

  const { stdout, stderr } = await shell.spawn(process.execPath, ['use.mjs']).ended;

  expect(JSON.parse(stdout || expect.fail(stderr))).toEqual([[], ['@duckdb', 'chevrotain']]);
});

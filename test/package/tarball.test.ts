import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startPostgres } from '../support/postgres-server.ts';
import { startProcess } from '../support/processes.ts';

const root = join(import.meta.dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'spillway-package-'));
const project = join(scratch, 'project');
const spillway = join(project, 'node_modules/.bin/spillway');
const tool = (name: string): string => join(root, 'node_modules/.bin', name);
let tarball: string;
let installOutput: string;

// What `npm test` tells its children about this checkout must not reach the consumer.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_(package|lifecycle)_|NODE_PATH$)/.test(name)),
  ),
  npm_config_local_prefix: undefined,
  npm_config_loglevel: 'warn',
};

async function run(cwd: string, command: string, ...args: string[]) {
  try {
    return await promisify(execFile)(command, args, { cwd, env, timeout: 240_000 });
  } catch (error) {
    // tsc reports on stdout, which the error's message leaves out.
    throw new Error(`${String(error)}\n${(error as { stdout?: string }).stdout ?? ''}`, { cause: error });
  }
}

const files = {
  'package.json': '{ "name": "consumer", "private": true, "type": "module" }',
  'total.sql': `
    CREATE TABLE log (n INT) WITH ('connector' = 'filesystem', 'path' = 'log.csv');
    DEFINE INPUT TABLE t (n INT);
    INSERT INTO log SELECT * FROM t;
    SELECT sum(n) AS total FROM log;`,
  'rows.json': '[{ "n": 1 }, { "n": 2 }]',
  'library.js': `
    import { openRuntime } from 'spillway';
    import 'spillway/connectors';
    const runtime = await openRuntime({ modules: ['pipeline.ts'] });
    const { status, value } = await runtime.run('orders', [{ id: 1, amount: 10, currency: 'USD' }]);
    await runtime.close();
    console.log(JSON.stringify({ status, value }));`,
  'postgres.js': `
    import { postgresSink, postgresSource } from 'spillway/connectors';
    const url = process.argv[2];
    await postgresSink({ url, table: 'films' })([{ id: 1, tags: ['old'] }]);
    for await (const row of postgresSource({ url, query: 'TABLE films' })()) console.log(JSON.stringify(row));`,
  'consumer.ts': `
    import { openRuntime } from 'spillway';
    import * as connectors from 'spillway/connectors';
    import { loadSql } from 'spillway/sql';
    import { openTestRuntime } from 'spillway/testing';
    import { orders } from './pipeline.js';
    const runtime = await openRuntime({ pipelines: [orders] });
    const { value } = await (await openTestRuntime({ pipelines: [orders] })).run(orders, undefined);
    export const euros: number = value[0].euros;
    const script = (await loadSql('SELECT 1')).get('script');
    export const rows: Record<string, unknown>[] = (await runtime.run(script, undefined)).value;
    // @ts-expect-error The amount is a number.
    export const text: string = value[0].euros;
    // @ts-expect-error There is no such connector.
    connectors.nothing;`,
  'tsconfig.json': JSON.stringify({
    compilerOptions: { strict: true, noEmit: true, target: 'ES2022', module: 'NodeNext', types: ['node'] },
    files: ['consumer.ts'],
  }),
};

beforeAll(async () => {
  // Packing empties dist, which other tests are running from, so it happens in a copy.
  const checkout = join(scratch, 'checkout');
  const sources = ['libs', 'services', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.base.json'];
  for (const path of [...sources, 'README.md', 'LICENSE', 'CHANGELOG.md'])
    cpSync(join(root, path), join(checkout, path), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(checkout, 'node_modules'), 'junction');
  await run(checkout, 'npm', 'pack', '--pack-destination', scratch);

  mkdirSync(project);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(project, name), content);
  tarball = join(scratch, readdirSync(scratch).find((name) => name.endsWith('.tgz')) ?? '');
  // With no install script, nothing can call for a compiler.
  const flags = ['--prefer-offline', '--no-audit', '--ignore-scripts'];
  const { stdout, stderr } = await run(project, 'npm', 'install', ...flags, tarball, '@types/node@20');
  installOutput = stdout + stderr;
  await run(project, spillway, 'init');
}, 480_000);

afterAll(() => {
  rmSync(scratch, { recursive: true, force: true });
});

it('installs with no engine warning', () => {
  expect(installOutput).toContain('added');
  expect(installOutput).not.toContain('EBADENGINE');
});

it('holds what is built, three documents, and nothing else', () => {
  const installed = readdirSync(join(project, 'node_modules/spillway')).filter((name) => name !== 'node_modules');
  const built = readdirSync(join(project, 'node_modules/spillway/dist'));

  expect(installed.sort()).toEqual(['CHANGELOG.md', 'LICENSE', 'README.md', 'dist', 'package.json']);
  expect(built.filter((name) => !/^[\w.-]+\.(js|js\.map|d\.ts)$/.test(name))).toEqual(['dashboard', 'licences.txt']);
  expect(built.filter((name) => name.endsWith('.js') && !built.includes(`${name}.map`))).toEqual([]);
});

it('has the notices of the libraries that it bundles, and loads no other that it does not install', () => {
  const home = join(project, 'node_modules/spillway');
  const read = (name: string): string => readFileSync(join(home, name), 'utf8');
  const manifest = JSON.parse(read('package.json')) as Record<string, object>;
  const installed = { ...manifest.dependencies, ...manifest.optionalDependencies };
  const loaded = readdirSync(join(home, 'dist'))
    .filter((name) => name.endsWith('.js'))
    .flatMap((name) => [
      ...read(`dist/${name}`).matchAll(/(?:^import |^(?:import|}).* from |import\(|require\()"([^."]+)"/gm),
    ])
    .map(([, name]) => name);

  expect(read('dist/licences.txt')).toMatch(/^commander [\d.]+ \(MIT\)\n[^]*?Copyright/m);
  expect(loaded).toContain('lmdb');
  expect(loaded.filter((name) => !isBuiltin(name) && !(name in installed))).toEqual([]);
});

it('is clean for publint, and for attw as an ESM-only package', async () => {
  const [publint, attw] = await Promise.all([
    run(scratch, tool('publint'), 'run', tarball, '--strict'),
    run(scratch, tool('attw'), tarball, '--profile', 'esm-only', '--no-definitely-typed', '--format', 'ascii'),
  ]);

  expect(publint.stdout).toContain('All good');
  expect(attw.stdout).toContain('spillway/testing');
}, 120_000);

it('runs the starter as a library', async () => {
  const { stdout } = await run(project, process.execPath, 'library.js');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'succeeded', value: [{ id: 1, euros: 9 }] });
});

it('runs the starter from the command line, and passes its test', async () => {
  expect(readFileSync(spillway, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
  const { stdout } = await run(project, spillway, 'run', 'pipeline.ts', '--json');
  expect(JSON.parse(stdout)).toMatchObject({
    status: 'succeeded',
    value: [{ euros: 120 }, { euros: 72 }, { euros: 48 }],
  });
  expect((await run(project, process.execPath, '--test', 'pipeline.test.mjs')).stdout).toMatch(/pass [1-9]/);
});

it('serves the dashboard', async () => {
  const server = startProcess(spillway, ['serve', 'pipeline.ts', '--port', '0'], {
    cwd: project,
    env: { XDG_STATE_HOME: project },
  });
  onTestFinished(async () => void (server.child.kill('SIGKILL'), await server.ended));
  const url = await server.printed(/http:\/\/127\.0\.0\.1:\d+/);

  expect(await (await fetch(url)).text()).toContain('app.js');
  expect((await fetch(`${url}/app.js`)).headers.get('content-type')).toContain('javascript');
});

it('runs SQL from the command line', async () => {
  const { stdout } = await run(project, spillway, 'run', 'total.sql', '--input', 'rows.json', '--json');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'succeeded', value: [{ total: 3 }] });
});

it('writes to Postgres and reads from it', async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  await server.sql('CREATE TABLE films (id int PRIMARY KEY, tags text[])');
  expect((await run(project, process.execPath, 'postgres.js', server.url)).stdout).toBe('{"id":1,"tags":["old"]}\n');
}, 300_000);

it('ships types that a consumer can check against', async () => {
  const { stdout } = await run(project, tool('tsc'));
  expect(stdout).toBe('');
}, 120_000);

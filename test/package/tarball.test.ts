import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, it } from 'vitest';

const root = join(import.meta.dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'spillway-package-'));
const project = join(scratch, 'project');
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
  'in.json': '{ "numbers": [1, 2, 3] }',
  'pipeline.ts': `
    import { pipeline, type Ref } from 'spillway';
    export const total = pipeline('total', (flow, input: Ref<{ numbers: number[] }>) => {
      const doubled = flow.step('double', input, async ({ numbers }) => numbers.map((n) => n * 2));
      return flow.step('sum', doubled, async (numbers) => numbers.reduce((a, b) => a + b, 0));
    });`,
  'total.sql': 'DEFINE INPUT TABLE t (n INT); SELECT sum(n) AS total FROM t;',
  'rows.json': '[{ "n": 1 }, { "n": 2 }]',
  'library.js': `
    import { openRuntime, pipeline } from 'spillway';
    import 'spillway/connectors';
    const greet = pipeline('greet', (flow, name) => flow.step('hello', name, async (who) => 'Hello, ' + who));
    const runtime = await openRuntime({ pipelines: [greet] });
    const { status, value } = await runtime.run(greet, 'Ada');
    await runtime.close();
    console.log(JSON.stringify({ status, value }));`,
  'consumer.ts': `
    import { openRuntime } from 'spillway';
    import * as connectors from 'spillway/connectors';
    import { loadSql } from 'spillway/sql';
    import { total } from './pipeline.js';
    const runtime = await openRuntime({ pipelines: [total] });
    const { value } = await runtime.run(total, { numbers: [1] });
    export const sum: number = value;
    const script = (await loadSql('SELECT 1')).get('script');
    export const rows: Record<string, unknown>[] = (await runtime.run(script, undefined)).value;
    // @ts-expect-error The result is a number.
    export const text: string = value;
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
  for (const path of sources) cpSync(join(root, path), join(checkout, path), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(checkout, 'node_modules'), 'junction');
  await run(checkout, 'npm', 'pack', '--pack-destination', scratch);

  mkdirSync(project);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(project, name), content);
  const tarballs = readdirSync(scratch).filter((name) => name.endsWith('.tgz'));
  const packages = [...tarballs.map((name) => join(scratch, name)), '@types/node@20'];
  const { stdout, stderr } = await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', ...packages);
  installOutput = stdout + stderr;
}, 480_000);

afterAll(() => {
  rmSync(scratch, { recursive: true, force: true });
});

it('installs with no engine warning', () => {
  expect(installOutput).toContain('added');
  expect(installOutput).not.toContain('EBADENGINE');
});

it('runs a pipeline as a library', async () => {
  const { stdout } = await run(project, process.execPath, 'library.js');
  expect(JSON.parse(stdout)).toEqual({ status: 'succeeded', value: 'Hello, Ada' });
});

it('runs a pipeline from the command line', async () => {
  const spillway = join(project, 'node_modules/.bin/spillway');
  expect(readFileSync(spillway, 'utf8')).toMatch(/^#!\/usr\/bin\/env node\n/);
  const { stdout } = await run(project, spillway, 'run', 'pipeline.ts', '--input', 'in.json', '--json');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'succeeded', value: 12 });
});

it('runs SQL from the command line', async () => {
  const spillway = join(project, 'node_modules/.bin/spillway');
  const { stdout } = await run(project, spillway, 'run', 'total.sql', '--input', 'rows.json', '--json');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'succeeded', value: [{ total: 3 }] });
});

it('ships types that a consumer can check against', async () => {
  const { stdout } = await run(project, process.execPath, join(root, 'node_modules/typescript/bin/tsc'));
  expect(stdout).toBe('');
}, 120_000);

import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { loadPipelines } from 'spillway';
import ts from 'typescript';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { startProcess } from '../support/processes.ts';
import { pages, readMarkdown, root } from './markdown.ts';
import { samplesOf, type Sample } from './samples.ts';
import { typeErrorsIn } from './type-errors.ts';

const samples = samplesOf(
  pages.flatMap((page) => readMarkdown(page).blocks),
  readMarkdown('test/docs/contexts.md').blocks,
);
const queries = samples.filter(({ file }) => file.endsWith('.sql'));
const programs = samples.filter((sample) => !queries.includes(sample));
const project = mkdtempSync(join(tmpdir(), 'spillway-docs-'));
const pathOf = ({ block, file }: Sample) => join(project, block.page, file);
const compiledPathOf = (sample: Sample) => pathOf(sample).replace(/\.ts$/, '.js');
const compilerOptions = { target: ts.ScriptTarget.ES2023, rewriteRelativeImportExtensions: true };
let nats: NatsServer;

beforeAll(async () => {
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(root, join(project, 'node_modules/spillway'), 'junction');
  symlinkSync(join(root, 'node_modules/zod'), join(project, 'node_modules/zod'), 'junction');
  for (const sample of samples) {
    mkdirSync(dirname(pathOf(sample)), { recursive: true });
    writeFileSync(pathOf(sample), sample.source, { flag: 'wx' });
    if (sample.file.endsWith('.ts'))
      writeFileSync(compiledPathOf(sample), ts.transpileModule(sample.source, { compilerOptions }).outputText);
  }
  nats = await startNats();
});

afterAll(async () => {
  rmSync(project, { recursive: true, force: true });
  await nats.stop();
});

it('every block type-checks', () => {
  const errors = typeErrorsIn(programs.map(pathOf));
  expect(programs.length).toBeGreaterThan(0);
  expect(
    programs.flatMap(({ block }, at) => errors[at]?.map((error) => `${block.page}:${block.line}: ${error}`)),
  ).toEqual([]);
}, 120_000);

it.each([...new Set(programs.map(({ block }) => block.page))])('the blocks of %s run, and end', async (page) => {
  const files = programs.filter(({ block }) => block.page === page).map(compiledPathOf);
  const main = join(project, page, 'all-blocks.mjs');
  writeFileSync(main, `for (const file of ${JSON.stringify(files)}) await import(file);`);
  const { child, ended } = startProcess(process.execPath, [main], { cwd: dirname(main), env: { NATS_URL: nats.url } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const { status, stdout, stderr } = await ended;
  expect(status, stdout + stderr).toBe(0);
});

it.each(queries)('the SQL at $block.page:$block.line loads', async (sample) => {
  expect(await loadPipelines([pathOf(sample)])).not.toEqual([]);
});

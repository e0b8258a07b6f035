import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { codeOf } from './code-files.ts';

function folderWith(files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-code-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

it('finds the files that a module imports in any way, and leaves out installed packages', () => {
  const folder = folderWith({
    'package.json': '{ "imports": { "#alias": "./alias.js" } }',
    'job.ts': `
      import { a } from './bare'; import type { B } from "./typed.js"; import './lib';
      export * from '#alias'; import data from './données.json' with { type: 'json' };
      import 'installed'; import 'linked'; import 'node:fs'; import 'spillway';
      const later = () => import(/* lazy */ \`./lazy.mjs\`), bytes = Buffer.from('./'), more = Array.from('text');`,
    'bare.ts': "import './job.ts'; const old = require('./old.cjs');",
    ...Object.fromEntries(
      ['typed.ts', 'lib/index.ts', 'alias.js', 'lazy.mjs', 'old.cjs', 'unused.ts'].map((name) => [name, '']),
    ),
    'données.json': '{}',
    'node_modules/installed/index.js': '',
    'packages/linked/index.js': '',
  });
  symlinkSync(join(folder, 'packages/linked'), join(folder, 'node_modules/linked'), 'junction');
  expect(Object.keys(codeOf(join(folder, 'job.ts'))).sort()).toEqual([
    'alias.js',
    'bare.ts',
    'données.json',
    'job.ts',
    'lazy.mjs',
    'lib/index.ts',
    'old.cjs',
    'packages/linked/index.js',
    'typed.ts',
  ]);
});

it('finds what a SQL file imports, and not the data that it reads', () => {
  const folder = folderWith({ 'job.sql': "IMPORT 'udf.ts'; SELECT * FROM './in.csv';", 'udf.ts': '', 'in.csv': '' });
  expect(Object.keys(codeOf(join(folder, 'job.sql')))).toEqual(['job.sql', 'udf.ts']);
});

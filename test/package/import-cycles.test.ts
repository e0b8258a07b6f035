import { readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import ts from 'typescript';
import { expect, it } from 'vitest';
import { root } from '../../scripts/dist.ts';

/** By file, the files that it imports by a relative path. ESLint's layers rule out a circle between two projects. */
function importsOf(sources: ReadonlyMap<string, string>): Map<string, string[]> {
  const imported = (file: string, text: string) =>
    ts
      .preProcessFile(text)
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => posix.join(posix.dirname(file), fileName));
  return new Map([...sources].map(([file, text]) => [file, imported(file, text)]));
}

/** One circle for each import that leads back to a file on the way to it. */
function circlesIn(sources: ReadonlyMap<string, string>): string[] {
  const imports = importsOf(sources);
  const circles = new Set<string>();
  const visited = new Set<string>();
  function visit(file: string, way: readonly string[]): void {
    if (way.includes(file)) circles.add([...way.slice(way.indexOf(file)), file].join(' → '));
    if (visited.has(file)) return;
    visited.add(file);
    for (const next of imports.get(file) ?? []) visit(next, [...way, file]);
  }
  for (const file of imports.keys()) visit(file, []);
  return [...circles];
}

function sourcesIn(...folders: string[]): Map<string, string> {
  const files = folders
    .flatMap((folder) =>
      readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
    )
    .filter((file) => /\.tsx?$/.test(file));
  return new Map(files.sort().map((file) => [file.replaceAll(sep, '/'), readFileSync(join(root, file), 'utf8')]));
}

it('no files of the libraries and services import each other in a circle', () => {
  const sources = sourcesIn('libs', 'services');

  expect(sources.has('libs/runtime/src/index.ts')).toBe(true);
  expect(circlesIn(sources)).toEqual([]);
});

it.each([
  "import { a } from '../a.ts';",
  "import type { A } from '../a.ts';",
  "export { a } from '../a.ts';",
  "export type { A } from '../a.ts';",
  "const { a } = await import('../a.ts');",
  "type A = import('../a.ts').A;",
])('finds a circle that is closed by %s', (line) => {
  const sources = new Map([
    ['a.ts', "import './b.ts';"],
    ['b.ts', "import './deep/c.ts';"],
    ['deep/c.ts', line],
  ]);

  expect(circlesIn(sources)).toEqual(['a.ts → b.ts → deep/c.ts → a.ts']);
});

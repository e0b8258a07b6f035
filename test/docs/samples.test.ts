import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Shell } from '../cli/shell.ts';
import { parseMarkdown } from './markdown.ts';
import { samplesOf } from './samples.ts';
import { typeErrorsIn } from './type-errors.ts';

const section = (heading: string, language: string, code: string) =>
  parseMarkdown('page.md', `# ${heading}\n\n\`\`\`${language}\n${code}\n\`\`\`\n`).blocks;

it('takes a new block as it stands', () => {
  expect(samplesOf(section('New', 'ts', 'go();'), [])).toMatchObject([{ file: 'line-3.ts', source: 'go();' }]);
});

it('puts a fragment in its context, with its imports on top', () => {
  const blocks = section('A part', 'ts', "import 'a';\ngo();");
  const contexts = section('page.md#a-part', 'ts', '{/* block */}');
  expect(samplesOf(blocks, contexts)[0]?.source).toBe("import 'a';\n{\ngo();}");
});

it('puts SQL in its context, and a file that a context names beside it', () => {
  const contexts = [...section('page.md#a', 'ts', '// f.ts\ngo();'), ...section('page.md#a', 'sql', '/* block */ B;')];
  expect(samplesOf(section('A', 'sql', '-- a.sql\nA;'), contexts)).toMatchObject([
    { file: 'f.ts', source: '// f.ts\ngo();' },
    { file: 'a.sql', source: '-- a.sql\nA; B;' },
  ]);
});

it.each([
  ['an unknown language', 'tsx', 'page.md#a', '/* block */', /page.md:3: 'tsx' would not be checked/],
  ['a context of no block', 'ts', 'page.md#b', '/* block */', /no code under page.md#b/],
  ['a context with no place for its block', 'ts', 'page.md#a', '', /would be left out/],
])('refuses %s', (_title, language, heading, context, message) => {
  expect(() => samplesOf(section('A', language, 'go();'), section(heading, 'ts', context))).toThrow(message);
});

it('finds type errors, in JavaScript too', () => {
  const shell = new Shell();
  const files = [shell.write('a.ts', 'const one = (n) => n;'), shell.write('b.mjs', 'Math.flor(1);')];
  expect(typeErrorsIn(files.map((name) => join(shell.dir, name)))).toEqual([
    [expect.stringContaining("implicitly has an 'any' type")],
    [expect.stringContaining("'flor' does not exist")],
  ]);
});

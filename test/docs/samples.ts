import ts from 'typescript';
import { anchorOf, type Block } from './markdown.ts';

/** A block of code, made whole. */
export interface Sample {
  readonly block: Block;
  /** What its first line names, as in `// pipeline.ts`, so that the page's other blocks can import it. */
  readonly file: string;
  readonly source: string;
}

const extensions: Record<string, string> = { ts: 'ts', typescript: 'ts', js: 'mjs', javascript: 'mjs' };
const notRun = ['', 'text', 'sh', 'sql', 'json', 'csv', 'yaml', 'mermaid'];
const marker = '/* block */';

/** Throws for a block in an unknown language, and for a context that no block would go into. */
export function samplesOf(blocks: readonly Block[], contexts: readonly Block[]): Sample[] {
  const unknown = blocks.find(({ language }) => !(language in extensions) && !notRun.includes(language));
  if (unknown)
    throw new Error(`${unknown.page}:${unknown.line}: '${unknown.language}' would not be checked. Mark it ts or js.`);
  const code = blocks.filter(({ language }) => language in extensions);

  for (const { page, line, heading, code: text } of contexts) {
    if (!code.some((block) => sectionOf(block) === heading))
      throw new Error(`${page}:${line}: there is no code under ${heading}. Rename this context, or remove it.`);
    if (!text.includes(marker)) throw new Error(`${page}:${line}: its block would be left out. Add ${marker}.`);
  }

  return code.map((block) => {
    const context = contexts.find(({ heading }) => heading === sectionOf(block));
    const named = /^\/\/ ([\w.-]+\.(?:ts|mjs))\n/.exec(block.code)?.[1];
    return {
      block,
      file: named ?? `line-${block.line}.${extensions[block.language]}`,
      source: context ? placed(block.code, context.code) : block.code,
    };
  });
}

function sectionOf({ page, heading }: Block): string {
  return `${page}#${anchorOf(heading)}`;
}

/** The block's imports go to the top, since its place may be inside a function. */
function placed(code: string, context: string): string {
  const { statements } = ts.createSourceFile('block.ts', code, ts.ScriptTarget.Latest);
  const importsEnd = statements.findLast(ts.isImportDeclaration)?.end ?? 0;
  return `${code.slice(0, importsEnd)}\n${context.replace(marker, () => code.slice(importsEnd))}`;
}

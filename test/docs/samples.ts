import ts from 'typescript';
import { anchorOf, type Block } from './markdown.ts';

/** A block of code, made whole. */
export interface Sample {
  readonly block: Block;
  /** What its first line names, as in `// pipeline.ts`, so that the page's other blocks can import it. */
  readonly file: string;
  readonly source: string;
}

const extensions: Record<string, string> = { ts: 'ts', typescript: 'ts', js: 'mjs', javascript: 'mjs', sql: 'sql' };
/** Those of `sh` are checked as commands. */
const notSamples = ['', 'text', 'sh', 'json', 'csv', 'yaml', 'mermaid'];
const marker = '/* block */';

/**
 * A context that names a file is a sample too, which goes beside the blocks of its section. Throws for a block in an unknown
 * language, and for a context that no block would go into.
 */
export function samplesOf(blocks: readonly Block[], contexts: readonly Block[]): Sample[] {
  const unknown = blocks.find(({ language }) => !(language in extensions) && !notSamples.includes(language));
  if (unknown) {
    const { page, line, language } = unknown;
    throw new Error(`${page}:${line}: '${language}' would not be checked. Mark it ts, js, sql or sh.`);
  }
  const code = blocks.filter(({ language }) => language in extensions);

  const beside = contexts.flatMap((context) => {
    const { page, line, heading, code: source } = context;
    const file = fileNamedBy(context);
    const block = code.find((block) => (file ? sectionOf(block) === heading : surrounds(context, block)));
    if (!block)
      throw new Error(`${page}:${line}: there is no code under ${heading}. Rename this context, or remove it.`);
    if (file) return [{ block, file, source }];
    if (!source.includes(marker)) throw new Error(`${page}:${line}: its block would be left out. Add ${marker}.`);
    return [];
  });

  const samples = code.map((block) => {
    const context = contexts.find((context) => !fileNamedBy(context) && surrounds(context, block));
    return {
      block,
      file: fileNamedBy(block) ?? `line-${block.line}.${extensions[block.language]}`,
      source: context ? placed(block, context.code) : block.code,
    };
  });
  return [...beside, ...samples];
}

function fileNamedBy({ code }: Block): string | undefined {
  return /^(?:\/\/|--) ([\w.-]+\.(?:ts|mjs|sql))\n/.exec(code)?.[1];
}

function surrounds(context: Block, block: Block): boolean {
  return context.heading === sectionOf(block) && extensions[context.language] === extensions[block.language];
}

function sectionOf({ page, heading }: Block): string {
  return `${page}#${anchorOf(heading)}`;
}

/** The block's imports go to the top, since its place may be inside a function. */
function placed({ code, language }: Block, context: string): string {
  if (language === 'sql') return context.replace(marker, () => code);
  const { statements } = ts.createSourceFile('block.ts', code, ts.ScriptTarget.Latest);
  const importsEnd = statements.findLast(ts.isImportDeclaration)?.end ?? 0;
  return `${code.slice(0, importsEnd)}\n${context.replace(marker, () => code.slice(importsEnd))}`;
}

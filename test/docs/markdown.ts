import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '../..');

/** Relative to the root. */
export const pages = ['.', 'docs'].flatMap((dir) =>
  readdirSync(join(root, dir))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(dir, name)),
);

export const examplePages = readdirSync(join(root, 'examples'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .map(({ name }) => join('examples', name, 'README.md'));

export interface Block {
  readonly page: string;
  readonly line: number;
  /** The nearest one above it. */
  readonly heading: string;
  readonly language: string;
  readonly code: string;
}

export interface Markdown {
  readonly blocks: Block[];
  readonly headings: string[];
  readonly links: string[];
}

export function readMarkdown(page: string): Markdown {
  return parseMarkdown(page, readFileSync(join(root, page), 'utf8'));
}

export function parseMarkdown(page: string, text: string): Markdown {
  const found: Markdown = { blocks: [], headings: [], links: [] };
  const lines = text.split(/\r?\n/);
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] ?? '';
    const [, fence, language = ''] = /^[\s>]*(`{3,}|~{3,})\s*(\S*)/.exec(line) ?? [];
    if (fence) {
      const end = lines.findIndex((other, index) => index > at && other.trim() === fence);
      if (end < 0) throw new Error(`${page}:${at + 1}: the block never ends. Close it with ${fence}.`);
      const code = lines.slice(at + 1, end).join('\n');
      found.blocks.push({ page, line: at + 1, heading: found.headings.at(-1) ?? '', language, code });
      at = end;
    } else if (/^#+ /.test(line)) found.headings.push(line.replace(/^#+ /, ''));
    else found.links.push(...(line.replace(/`[^`]*`/g, '').match(/(?<=\]\()[^)\s]+/g) ?? []));
  }
  return found;
}

/** As GitHub makes it. */
export function anchorOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-');
}

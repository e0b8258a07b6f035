import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { statechartsPage, statechartsPath } from '../../scripts/statecharts-page.ts';
import { anchorOf, pages, readMarkdown, root } from './markdown.ts';

function leadsSomewhere(page: string, link: string): boolean {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(join(root, target))) return false;
  return !anchor || readMarkdown(target).headings.map(anchorOf).includes(anchor);
}

it.each(pages)('every link of %s leads to a file and a heading', (page) => {
  const inside = readMarkdown(page).links.filter((link) => !/^https?:/.test(link));
  expect(inside.filter((link) => !leadsSomewhere(page, link))).toEqual([]);
});

it('the README links to every page', () => {
  const { links } = readMarkdown('README.md');
  expect(pages.filter((page) => page !== 'README.md' && !links.includes(page))).toEqual([]);
});

it('the statecharts are those of the machines', () => {
  const page = readFileSync(statechartsPath, 'utf8');
  expect(page, 'Run: JITI_TSCONFIG_PATHS=true npx jiti scripts/statecharts.ts').toBe(statechartsPage());
});

import truncate from 'cli-truncate';
import stringWidth from 'string-width';
import { brief, number } from './text.ts';

export type Cell = string | number | undefined;

/** The last column is cut to fit. With less room than this, it goes under its row instead. */
const leastLastWidth = 24;
const indent = '    ';

/** Lines of aligned columns: numbers to the right, and without the columns in which no row has anything. */
export function table(headings: readonly string[], rows: readonly (readonly Cell[])[], width = Infinity): string[] {
  const columns = headings
    .map((heading, index) => ({ heading, cells: rows.map((row) => row[index]) }))
    .filter(({ cells }) => cells.some((cell) => cell !== undefined))
    .map(({ heading, cells }) => aligned([heading, ...cells]));
  const last = (columns.pop() ?? []).map((end) => end.trimEnd());
  const starts = last.map((_, line) => columns.map((column) => `${column[line]}  `).join(''));
  const room = width - stringWidth(starts[0] ?? '');
  const cut = (end: string, to: number): string =>
    to === Infinity ? end : truncate(end, Math.max(leastLastWidth, to));
  const goesUnder = room < leastLastWidth && last.some((end) => stringWidth(end) > leastLastWidth);
  return starts.flatMap((start, line) => {
    const end = last[line] ?? '';
    if (!goesUnder) return (start + cut(end, room)).trimEnd();
    return [start.trimEnd(), ...(line > 0 && end ? [indent + cut(end, width - indent.length)] : [])];
  });
}

function aligned(cells: readonly Cell[]): string[] {
  const numeric = cells.some((cell) => typeof cell === 'number');
  const texts = cells.map((cell) => (typeof cell === 'number' ? number(cell) : brief(cell ?? '', 500)));
  const width = texts.reduce((widest, text) => Math.max(widest, stringWidth(text)), 0);
  return texts.map((text) => {
    const padding = ' '.repeat(width - stringWidth(text));
    return numeric ? padding + text : text + padding;
  });
}

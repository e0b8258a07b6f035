import truncate from 'cli-truncate';
import stringWidth from 'string-width';
import { brief, number } from './text.ts';

export type Cell = string | number | undefined;

/** The last column is cut to fit, but never to less than this. */
const leastLastWidth = 24;

/** Lines of aligned columns: numbers to the right, and without the columns in which no row has anything. */
export function table(headings: readonly string[], rows: readonly (readonly Cell[])[], width = Infinity): string[] {
  const columns = headings
    .map((heading, index) => ({ heading, cells: rows.map((row) => row[index]) }))
    .filter(({ cells }) => cells.some((cell) => cell !== undefined))
    .map(({ heading, cells }) => aligned([heading, ...cells]));
  const last = columns.pop() ?? [];
  return last.map((end, line) => {
    const start = columns.map((column) => `${column[line]}  `).join('');
    const room = Math.max(leastLastWidth, width - stringWidth(start));
    return (start + (room === Infinity ? end : truncate(end.trimEnd(), room))).trimEnd();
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

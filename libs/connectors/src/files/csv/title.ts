import type { ReadOptions } from '../options.ts';
import { problemAt, quoted } from '../problems.ts';
import { spellingsOf } from '../columns/spellings.ts';
import type { CsvRecord } from './records.ts';

/** More lines than this may be a table of one column. */
const maxTitleLines = 5;

export const filled = ({ cells }: CsvRecord): number => cells.filter(Boolean).length;
/** The first cell counts even if it is empty, as it is above a row index. */
const breadth = (record: CsvRecord): number => filled(record) + (record.cells[0] ? 0 : 1);
const couldBeHeader = ({ cells }: CsvRecord): boolean => !cells.some(looksLikeData);

function looksLikeData(cell: string): boolean {
  return (['number', 'date', 'boolean'] as const).some((type) =>
    spellingsOf(type, {}, false).some(({ read }) => read(cell) !== undefined),
  );
}

const address = /^(https?:\/\/\S+|[\w.+-]+@[\w-]+\.[\w.-]+)$/i;

/** A web or email address with nothing but addresses below it, as in a list that has no header. */
function firstOfAddresses({ cells }: CsvRecord, below: readonly CsvRecord[]): string | undefined {
  return cells.find(
    (cell, position) => address.test(cell) && holdsOnly(below, position, (value) => address.test(value)),
  );
}

function holdsOnly(records: readonly CsvRecord[], position: number, fits: (cell: string) => boolean): boolean {
  const values = records.map(({ cells }) => cells[position] ?? '').filter(Boolean);
  return values.length > 0 && values.every(fits);
}

const year = /^(19|20)\d\d$/;

/** As in `name,2023,2024`: its only values are a series of years, over no cells or cells that are mostly not years. */
function namesYears({ cells }: CsvRecord, below: readonly CsvRecord[]): boolean {
  const places = cells.flatMap((cell, position) => (looksLikeData(cell) ? position : []));
  const years = places.map((position) => cells[position] as string);
  const steps = new Set(years.slice(1).map((next, at) => Number(next) - Number(years[at])));
  const [step = 0] = steps;
  const isSeries = steps.size === 1 && (years.length > 2 ? step !== 0 : Math.abs(step) === 1);
  if (!isSeries || !years.every((name) => year.test(name))) return false;
  const values = below.flatMap((record) => places.map((position) => record.cells[position] ?? '')).filter(Boolean);
  return below.length === 0 || values.filter((value) => year.test(value)).length * 2 < values.length;
}

/** Whether the rows above `header` cannot be data, which passing over them would lose. */
function isPlainlyTitle(above: readonly CsvRecord[], header: CsvRecord, body: readonly CsvRecord[]): boolean {
  const [next] = body;
  if (!next || filled(header) < 2) return false;
  // Comments and lines like "Exported:,2024-01-31" say what they are, wherever a separator cuts them.
  const lines = above.filter(({ cells }) => !/^#\s|:$/.test(cells[0] ?? ''));
  const isSetApart = header.line > (above.at(-1)?.line ?? 0) + 1 && next.line === header.line + 1;
  const namesValues = header.cells.some((name, position) => name !== '' && holdsOnly(body, position, looksLikeData));
  if (lines.length > maxTitleLines || !lines.every(couldBeHeader)) return false;
  if (lines.every((line) => filled(line) === 1)) return isSetApart || namesValues;
  // A line of several cells may be a header itself, and with another below it, a table.
  return isSetApart && namesValues && lines.slice(0, -1).every((line) => filled(line) === 1);
}

/** The header of a file with no declared columns. Throws where a title or a row of data could be taken for it. */
export function rowBelowTitle(
  path: string,
  first: CsvRecord,
  below: readonly CsvRecord[],
  options: ReadOptions,
): CsvRecord {
  const width = Math.max(...below.map(breadth));
  const widest = below.find((record) => breadth(record) === width);
  const [second, third] = below;

  const isWider = widest && width > breadth(first) && couldBeHeader(widest);
  if (isWider && options.skipLines === undefined) {
    const at = below.indexOf(widest);
    if (isPlainlyTitle([first, ...below.slice(0, at)], widest, below.slice(at + 1))) return widest;
  }
  const standsApart =
    options.skipLines === undefined &&
    second &&
    second.line > first.line + 1 &&
    third?.line === second.line + 1 &&
    !first.cells.some((cell) => /[\r\n]/.test(cell)) &&
    couldBeHeader(second);
  const better = isWider ? widest : standsApart ? second : undefined;
  if (better) {
    throw problemAt(
      path,
      first.line,
      `${quoted(first.cells.filter(Boolean).join(' '))} looks like a title, with the header on line ${better.line}. ` +
        `Set skipLines to ${better.line - 1}; if line ${first.line} is the header, set header to true and check delimiter.`,
    );
  }
  const value =
    (namesYears(first, below) ? undefined : first.cells.find(looksLikeData)) ?? firstOfAddresses(first, below);
  if (value !== undefined) {
    throw problemAt(
      path,
      first.line,
      `${quoted(value)} looks like data, not a column's name. Set header to true if it is a name, ` +
        'skipLines if the header is further down, or header to false, with columns, if there is none.',
    );
  }
  return first;
}

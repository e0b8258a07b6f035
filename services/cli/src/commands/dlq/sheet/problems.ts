import { UsageError } from '@spillway/base';
import { quoted } from '@spillway/connectors/csv';
import { counted, number, plain } from '../../../terminal/text.ts';

const mostListed = 20;

/** All that is wrong with a sheet, so that one more edit can put it right. */
export class Problems {
  /** Set once a cell is ambiguous. */
  hasAmbiguous = false;
  private readonly found: { readonly line: number; readonly header: string | undefined; readonly text: string }[] = [];

  constructor(private readonly file: string) {}

  add(line: number, header: string | undefined, text: string): void {
    this.found.push({ line, header, text });
  }

  /** Throws a `UsageError` with a line for each of the first, if there are any. */
  check(): void {
    const { found, file } = this;
    if (found.length === 0) return;
    const first = found.sort((a, b) => a.line - b.line).slice(0, mostListed);
    const lines = first.map(({ line, header, text }) =>
      plain(`${file}, line ${line}${header === undefined ? '' : `, column ${quoted(header)}`}: ${text}`),
    );
    const listed = found.length > first.length ? ` These are the first ${number(first.length)}.` : '';
    const choice = this.hasAmbiguous
      ? ' To settle all the ambiguous cells at once, add --ambiguous keep for their originals, or --ambiguous take for the cells as they are.'
      : '';
    const summary = `Nothing was replayed: ${file} has ${counted(found.length, 'problem')}.${listed}${choice}`;
    throw new UsageError([...lines, summary].join('\n'));
  }
}

import { isUtf8 } from 'node:buffer';
import { UsageError } from '@spillway/base';
import { extensionOf, formatOf, type Format } from '../format.ts';
import type { InputFile } from '../input-file.ts';
import type { ReadOptions } from '../options.ts';
import { readBytes } from '../text.ts';

const saveSheet = 'Save the sheet as CSV.';
const unpack = 'Unpack it first. Of compressed files, only gzip is read.';
const exportRows = 'Export its rows as CSV, JSON Lines or Parquet.';

/** How each kind of file starts, with a character for each byte. None is a start that a table's text could have. */
/* eslint-disable no-control-regex */
const signatures: readonly (readonly [start: RegExp, kind: string, fix: string])[] = [
  [/^PK\x03\x04.*(xl\/(work|_rels|theme|styles|shared)|opendocument\.spreadsheet)/s, 'a workbook', saveSheet],
  [/^PK(\x03\x04|\x05\x06)/, 'a zip archive', unpack],
  [/^\xd0\xcf\x11\xe0\xa1\xb1/, 'a workbook or another Office document', saveSheet],
  [/^%PDF-\d/, 'a PDF document', exportRows],
  [
    /^(\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a.{0,16}\0|II\*\0\x08\0\0|MM\0\*|RIFF.{4}WEBP)/s,
    'an image',
    'Name a file of rows.',
  ],
  [/^SQLite format 3\0/, 'a SQLite database', exportRows],
  [/^.{8}DUCK.\0/s, 'a DuckDB database', exportRows],
  [/^(ARROW1\0|Obj\x01)/, 'an Arrow or Avro file', exportRows],
  [/^\x28\xb5\x2f\xfd/, 'compressed with zstd', unpack],
  [/^BZh[1-9](1AY&SY|\x17rE8P)/, 'compressed with bzip2', unpack],
  [/^(\xfd7zXZ\0|7z\xbc\xaf\x27\x1c)/, 'compressed with xz or 7-Zip', unpack],
  [/^\x1f\x8b\x08/, 'compressed with gzip twice', 'Unpack it once.'],
  [/^.{257}ustar[\0 ][0 ][0\0]/s, 'a tar archive', unpack],
];
const parquetStart = /^PAR1[\0-\x08\x0e-\x1f]/;
/** Hive separates cells with the character after NUL. */
const notText = /[\0\x02-\x08\x0e-\x1a]/g;
/* eslint-enable no-control-regex */

const headBytes = 16 * 1024;

/** The format to read a file in. Rejects with a `UsageError` if its first bytes show that it is something else. */
export async function checkContent(file: InputFile, options: ReadOptions): Promise<Format> {
  const head = await headOf(file);
  const refusal = (kind: string, fix: string): UsageError => new UsageError(`${file.name} is ${kind}. ${fix}`);
  const [, kind, fix = ''] = signatures.find(([start]) => start.test(head)) ?? [];
  if (kind === 'a zip archive' && /^(xls[xmb]|ods)$/.test(extensionOf(file.name)))
    throw refusal('a workbook', saveSheet);
  if (kind) throw refusal(kind, fix);
  const isParquet = parquetStart.test(head);
  if (isParquet && file.isGzip)
    throw refusal('a Parquet file inside gzip', 'Unpack it first: Parquet has its own compression.');
  const format = formatOf(file.name, options.format);
  if (format === 'parquet') return format;
  if (isParquet) throw refusal('a Parquet file', 'Rename it to end in .parquet, or set format to parquet.');
  if (isBinary(head, options)) {
    throw refusal('binary data, not text', `${exportRows} If it is UTF-16 text, set encoding to utf-16le or utf-16be.`);
  }
  return format;
}

async function headOf(file: InputFile): Promise<string> {
  let head = '';
  for await (const bytes of readBytes(file)) {
    head += bytes.toString('latin1', 0, headBytes - head.length);
    if (head.length === headBytes) break;
  }
  return head;
}

/** Text may have a stray control character, but not several in each hundred. */
function isBinary(head: string, { encoding = '', delimiter }: ReadOptions): boolean {
  // A reader says more about UTF-16 that starts with its mark.
  if (/utf-?16|unicode(fffe|feff)?$|ucs-2/i.test(encoding) || /^(\xff\xfe|\xfe\xff)/.test(head)) return false;
  // Under a header of plain text, cells may hold any character.
  const header = head.slice(0, head.indexOf('\n') + 1);
  if (header.length > 1 && header.search(notText) < 0 && isUtf8(Buffer.from(header, 'latin1'))) return false;
  const count = (delimiter ? head.replaceAll(delimiter, ',') : head).match(notText)?.length ?? 0;
  return count >= 4 && count > head.length / 25;
}

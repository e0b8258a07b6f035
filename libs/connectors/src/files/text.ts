import { isAscii } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { TextDecoder } from 'node:util';
import { createGunzip } from 'node:zlib';
import { UsageError } from '@spillway/base';
import type { InputFile } from './input-file.ts';
import { problemAt } from './problems.ts';

export const lineBreak = /\r\n|\n|\r/;

/** A file's bytes, unpacked if it is gzip. One that is cut off or damaged is an error, once the stream gets there. */
export async function* readBytes({ name, path, isGzip }: InputFile): AsyncGenerator<Buffer> {
  const stored = createReadStream(path);
  try {
    yield* isGzip ? pipeline(stored, createGunzip({ chunkSize: 64 * 1024 }), () => {}) : stored;
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw cause;
    const problem = code === 'Z_BUF_ERROR' ? 'is cut off' : `is damaged (${message})`;
    throw new UsageError(`${name}: this gzip file ${problem}. Copy or compress it again.`, { cause });
  }
}

async function* decode(file: InputFile, encoding: string, fatal: boolean): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal });
  // ASCII needs no decoder, which is slow, unless that may hold the start of a character or has yet to look for a byte-order mark.
  let isBetweenCharacters = false;
  for await (const bytes of readBytes(file)) {
    yield isBetweenCharacters && isAscii(bytes) ? bytes.toString('latin1') : decoder.decode(bytes, { stream: true });
    isBetweenCharacters = decoder.encoding === 'utf-8' && (bytes.at(-1) as number) < 0x80;
  }
  yield decoder.decode();
}

/** A file's text, in pieces. Bytes that do not fit the encoding are an error, never replaced. */
export async function* readText(file: InputFile, encoding = 'utf-8'): AsyncGenerator<string> {
  try {
    yield* decode(file, encoding, true);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_NOT_SUPPORTED') {
      throw new UsageError(
        `${file.name}: "${encoding}" is not a known encoding. Use a name like windows-1252 or utf-16le.`,
      );
    }
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw problemAt(
      file.name,
      await firstUndecodableLine(file, encoding),
      `the text is not ${encoding}. Save the file as UTF-8, or set encoding (such as windows-1252 or utf-16le).`,
    );
  }
}

async function firstUndecodableLine(file: InputFile, encoding: string): Promise<number> {
  let line = 1;
  for await (const text of decode(file, encoding, false)) {
    const [before = '', after] = text.split('\uFFFD', 2);
    line += before.split('\n').length - 1;
    if (after !== undefined) break;
  }
  return line;
}

/** Regroups text so that no piece ends inside a line, or between CR and LF. */
export async function* wholeLines(pieces: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const text of pieces) {
    const end = text.lastIndexOf('\n') + 1 || text.slice(0, -1).lastIndexOf('\r') + 1;
    if (end > 0) {
      yield rest + text.slice(0, end);
      rest = '';
    }
    rest += text.slice(end);
  }
  if (rest) yield rest;
}

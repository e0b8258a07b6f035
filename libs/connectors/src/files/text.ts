import { createReadStream } from 'node:fs';
import { TextDecoder } from 'node:util';
import { UsageError } from '@spillway/base';
import { problemAt } from './problems.ts';

export const lineBreak = /\r\n|\n|\r/;

async function* decode(path: string, encoding: string, fatal: boolean): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal });
  for await (const bytes of createReadStream(path)) yield decoder.decode(bytes as Buffer, { stream: true });
  yield decoder.decode();
}

/** A file's text, in pieces. Bytes that do not fit the encoding are an error, never replaced. */
export async function* readText(path: string, encoding = 'utf-8'): AsyncGenerator<string> {
  try {
    yield* decode(path, encoding, true);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_NOT_SUPPORTED') {
      throw new UsageError(`${path}: "${encoding}" is not a known encoding. Use a name like windows-1252 or utf-16le.`);
    }
    if (code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw problemAt(
      path,
      await firstUndecodableLine(path, encoding),
      `the text is not ${encoding}. Save the file as UTF-8, or set encoding (such as windows-1252 or utf-16le).`,
    );
  }
}

async function firstUndecodableLine(path: string, encoding: string): Promise<number> {
  let line = 1;
  for await (const text of decode(path, encoding, false)) {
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

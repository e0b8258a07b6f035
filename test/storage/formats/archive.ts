import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';

export type Ids = Record<'ended' | 'rows' | 'branch' | 'inFlight' | 'delayed', string> & {
  shared: string[];
  /** Runs over files of these formats. Format 1 has no tables. */
  tables?: Record<'csv' | 'parquet', string>;
};

/** A folder's files in Base64, and the ids of what is in it. It uses none of Spillway's own formats. */
interface Archive<Content> {
  readonly ids: Content;
  readonly files: Record<string, string>;
}

export const archivePath = (version: number, engine: string) =>
  join(import.meta.dirname, `${version}-${engine}.json.br`);

export function pack(dir: string, ids: object, to: string): void {
  const names = readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) =>
    statSync(join(dir, name)).isFile(),
  );
  const files = Object.fromEntries(names.map((name) => [name, readFileSync(join(dir, name), 'base64')]));
  writeFileSync(to, brotliCompressSync(JSON.stringify({ ids, files } satisfies Archive<object>)), { flag: 'wx' });
}

export function unpack(from: string, dir: string): Ids {
  const { ids, files } = JSON.parse(brotliDecompressSync(readFileSync(from)).toString()) as Archive<Ids>;
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content, 'base64');
  }
  return ids;
}

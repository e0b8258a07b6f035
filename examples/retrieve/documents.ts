import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';

export interface Document {
  readonly path: string;
  readonly text: string;
}

export interface Passage extends Document {
  /** Its place in its document, from 0. */
  readonly number: number;
}

const passageLength = 800;

/** The Markdown and text files under a folder, in the order of their names. */
export async function* documentsIn(folder: string): AsyncGenerator<Document> {
  const paths = (await readdir(folder, { recursive: true })).filter((path) => /\.(md|txt)$/i.test(path));
  for (const path of paths.sort()) {
    const file = join(folder, path);
    if ((await stat(file)).isFile()) yield { path, text: await readFile(file, 'utf8') };
  }
}

/** Not one that is empty, or mostly code. */
export function isProse(text: string): boolean {
  return text.replace(/^```[^]*?^```/gm, '').trim().length > text.length / 2;
}

/** Whole lines, in passages of about `passageLength` characters. A heading starts a new one. */
export function passagesOf({ path, text }: Document): Passage[] {
  const texts: string[] = [];
  for (const line of text.split(/\r?\n/).filter((given) => given.trim())) {
    const last = texts.at(-1);
    if (last === undefined || line.startsWith('#') || last.length + line.length > passageLength) texts.push(line);
    else texts[texts.length - 1] = `${last}\n${line}`;
  }
  return texts.map((passage, number) => ({ path, number, text: passage }));
}

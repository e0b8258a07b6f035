import { statSync } from 'node:fs';

/**
 * A shell turns `-i *.csv` into `-i a.csv b.csv`, and this makes that `-i a.csv -i b.csv`. The option cannot simply take every
 * word after it, since those may also be the module, a pipeline's name or a letter's id.
 */
export function withFlagForEachInput(argv: readonly string[]): string[] {
  const words: string[] = [];
  for (const word of argv) {
    const isAfterInput = words.at(-2) === '-i' || words.at(-2) === '--input';
    if (isAfterInput && isInput(word)) words.push('--input');
    words.push(word);
  }
  return words;
}

/** A bare word that names a folder may also be a pipeline's name, and is taken for that. */
function isInput(word: string): boolean {
  if (word.startsWith('-') || /\.([cm]?[jt]sx?|sql)$/i.test(word)) return false;
  try {
    return !statSync(word).isDirectory() || word.includes('/');
  } catch {
    return false;
  }
}

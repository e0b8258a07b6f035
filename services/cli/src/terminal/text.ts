/** Controls, which a terminal obeys, and the marks that reorder or break a line. */
const unsafe = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Anyone's text as one line that a terminal only shows. */
export function plain(text: string): string {
  return text.replace(/\r?\n|\t/g, ' ').replace(unsafe, escaped);
}

/** As `plain`, keeping the lines. JSON means the same afterwards. */
export function plainLines(text: string): string {
  return text.replace(unsafe, (character) => (character === '\n' ? character : escaped(character)));
}

/** One line of bounded length, for a message that may be huge. */
export function brief(text: string, maxLength = 300): string {
  return plain(text.length > maxLength ? `${text.slice(0, maxLength).toWellFormed()}…` : text);
}

/** Not `toLocaleString`, whose first call takes tens of milliseconds. */
export function number(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

interface Cause {
  readonly kind: string;
  readonly code?: string;
  readonly message: string;
  readonly origin?: string;
}

/** The way that every view names a failure. */
export function causeOf({ kind, code, message, origin }: Cause): string {
  const place = origin === undefined ? '' : ` at ${origin}`;
  return brief(`${kind}${code === undefined ? '' : ` ${code}`}${place}: ${message}`);
}

/** A word as a POSIX shell needs it. */
export function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

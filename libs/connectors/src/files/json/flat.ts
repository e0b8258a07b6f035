// Most rows are objects of scalars. A pattern finds those valid several times as fast as `JSON.parse`, which is left the rest.
const string = String.raw`"[^"\\\0-\x1f]*"`;
const scalar = String.raw`(?:${string}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null)`;
const objectWith = (gap: string): string =>
  `\\{${gap}${string}:${gap}${scalar}(?:,${gap}${string}:${gap}${scalar})*${gap}\\}`;
const gap = String.raw`[ \t\r\n]*`;

const flatLines = new RegExp(String.raw`^(?:${objectWith(' ?')}\r?\n)+$`);
const flatArray = new RegExp(String.raw`^\[${gap}${objectWith(gap)}(?:,${gap}${objectWith(gap)})*\]$`);

/** A pattern's stack grows with the text. */
const mostLength = 256 * 1024;

/** If so, each line ends in a line feed and is valid JSON. */
export function areFlatLines(text: string): boolean {
  return text.length <= mostLength && flatLines.test(text);
}

/** If so, it is valid JSON and has items. */
export function isFlatArray(text: string): boolean {
  return text.length <= mostLength && flatArray.test(text);
}

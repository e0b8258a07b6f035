// Finds the parts of JSON in its text. Nothing here checks the syntax.
const codeOf = (character: string): number => character.charCodeAt(0);
export const quote = codeOf('"');
export const backslash = codeOf('\\');
const comma = codeOf(',');
const colon = codeOf(':');
const space = codeOf(' ');
const openSquare = codeOf('[');
const closeSquare = codeOf(']');
export const openCurly = codeOf('{');
const closeCurly = codeOf('}');

/**
 * Cuts the text of one long array into shorter arrays, which `JSON.parse` reads several times faster than a parser that
 * streams. It checks nothing: if the text is not JSON, then one of the parts is not, or is empty.
 */
export class ArrayCutter {
  /** What has not been given yet. At the end of the text, it is the last array. */
  rest = '';
  #depth = 0;
  #isInString = false;
  /** 1 if the last piece ended between a backslash and what it escapes. */
  #skip = 0;

  /** Takes the next piece, and gives an array of the items that are now known to be whole, if there are any. */
  add(text: string): string | undefined {
    const cut = this.#lastCut(text);
    if (cut < 0) {
      this.rest += text;
      return undefined;
    }
    const start = this.rest + text.slice(0, cut);
    this.rest = `[${text.slice(cut + 1)}`;
    return `${start}]`;
  }

  /** The last comma between two items, or -1. */
  #lastCut(text: string): number {
    let depth = this.#depth;
    let isInString = this.#isInString;
    let cut = -1;
    let at = this.#skip;
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === quote) isInString = !isInString;
      else if (isInString) at += code === backslash ? 1 : 0;
      else if (code === comma) cut = depth === 1 ? at : cut;
      else if (code === openSquare || code === openCurly) depth++;
      else if (code === closeSquare || code === closeCurly) depth--;
    }
    this.#depth = depth;
    this.#isInString = isInString;
    this.#skip = at - text.length;
    return cut;
  }
}

/** Skips white space, commas and colons. */
export function skipGap(bytes: Uint8Array, from: number): number {
  let at = from;
  for (; at < bytes.length; at++) {
    const code = bytes[at] as number;
    if (code > space && code !== comma && code !== colon) break;
  }
  return at;
}

function endOfString(bytes: Uint8Array, start: number): number {
  let at = start + 1;
  for (; at < bytes.length; at++) {
    const code = bytes[at];
    if (code === quote) break;
    if (code === backslash) at++;
  }
  return at + 1;
}

export function endOfValue(bytes: Uint8Array, start: number): number {
  if (bytes[start] === quote) return endOfString(bytes, start);
  let at = start;
  for (let depth = 0; at < bytes.length; at++) {
    const code = bytes[at] as number;
    if (code === quote) at = endOfString(bytes, at) - 1;
    else if (code === openCurly || code === openSquare) depth++;
    else if (code === closeCurly || code === closeSquare) {
      if (--depth <= 0) return at + 1 + depth;
    } else if (depth === 0 && (code === comma || code <= space)) break;
  }
  return at;
}

/** Copies a value to `place` in `target`, less the white space outside its strings, and says where it ends there. */
export function copyCompact(bytes: Uint8Array, from: number, to: number, target: Uint8Array, place: number): number {
  let end = place;
  for (let at = from, stringEnd = 0; at < to; at++) {
    const code = bytes[at] as number;
    if (code === quote && at >= stringEnd) stringEnd = endOfString(bytes, at);
    if (code > space || at < stringEnd) target[end++] = code;
  }
  return end;
}

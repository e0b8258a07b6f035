const codeOf = (character: string): number => character.charCodeAt(0);
const quote = codeOf('"');
const backslash = codeOf('\\');
const comma = codeOf(',');
const openSquare = codeOf('[');
const closeSquare = codeOf(']');
const openCurly = codeOf('{');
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

// Apostrophes that the text already has are counted in, so that unescaping gives back exactly what was escaped.
const formula = /^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
/** A number with a sign, or signs alone: a spreadsheet has nothing to run in these. */
const harmless = /^(?:[-+](?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|[-+]+)$/i;

/** Puts an apostrophe before text that a spreadsheet would run. */
export function escapeFormula(text: string): string {
  return formula.test(text) && !harmless.test(text) ? `'${text}` : text;
}

export function unescapeFormula(text: string): string {
  return text.startsWith("'") && formula.test(text) ? text.slice(1) : text;
}

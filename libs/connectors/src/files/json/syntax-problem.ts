import { quoted } from '../problems.ts';

const mistakes: [RegExp, string][] = [
  [/^\s*```/, 'a Markdown code fence is not JSON. Remove it.'],
  [/^\s*(\/\/|\/\*|#)/, 'JSON has no comments. Remove this one.'],
  [/[:,[]\s*-?(NaN|Infinity)\s*([,\]}]|$)/, 'JSON has no NaN or Infinity. Write null, or put it in quotes.'],
  [/,\s*[\]}]/, 'JSON allows no comma before a closing bracket. Remove it.'],
];

/** The cause and the fix, for the usual mistakes in the text where a parser stopped. */
export function syntaxProblem(text: string, otherwise: string): string {
  const outsideStrings = text.slice(-10_000).replace(/"(?:[^"\\]|\\.)*"/g, '""');
  const known = mistakes.find(([shape]) => shape.test(outsideStrings))?.[1];
  return known ?? `this is not valid JSON, near ${quoted(text.trim().slice(-60))}. ${otherwise}`;
}

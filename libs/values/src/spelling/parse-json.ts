import { parse } from 'lossless-json';
import { exactValueOf } from './numbers.ts';

/** A number holds any numeral of up to 15 digits, with an exponent of up to two. What looks like one in a string is found too. */
const longNumerals = /(?<![^\s,:[-])\d(?:[\d.]{15,}(?:e[-+]?\d+)?|[\d.]{0,14}e[-+]?\d{3,})/gi;

/**
 * `JSON.parse`, except that no digit is lost: an integer too large for a number is a BigInt, and any other numeral that a number
 * cannot hold is text. Throws a SyntaxError.
 */
export function parseJson(text: string): unknown {
  const numerals = text.match(longNumerals);
  if (!numerals || numerals.every((numeral) => typeof exactValueOf(numeral) === 'number')) return JSON.parse(text);
  return parse(text, null, { parseNumber: exactValueOf, onDuplicateKey: ({ newValue }) => newValue });
}

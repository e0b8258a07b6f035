import { parse } from 'lossless-json';
import { numberFrom } from './numbers.ts';

const longInteger = /(?:^|[\s,:[-])\d{16}/;

/** `JSON.parse`, except that an integer too large for a number is a BigInt. Throws a SyntaxError. */
export function parseJson(text: string): unknown {
  if (!longInteger.test(text)) return JSON.parse(text);
  return parse(text, null, { parseNumber: numberFrom, onDuplicateKey: ({ newValue }) => newValue });
}

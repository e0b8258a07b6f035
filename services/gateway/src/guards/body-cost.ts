import { randomInt } from 'node:crypto';
import { HttpError } from '../errors/errors.ts';

export const defaultMaxBodyBytes = 8 * 1024 * 1024;

/** A run's input may be 200 deep, and a body wraps it. */
const deepest = 256;
/** The time to make a BigInt, and to write it back, grows faster than its length. */
const mostDigits = 1000;

/** What it takes to parse, copy, store and answer each part of a body, where a plain value takes 1. */
const weights = {
  container: 2,
  /** A name that no earlier object had after the same names, or any name of a very wide object. It needs a new layout. */
  newName: 16,
  /** V8 gives an object a slot for every whole number below one that names a field, unless the numbers are all large. */
  perSlot: 1 / 8,
  onlyLargeNumbers: 16,
  /** Comparing and writing a value goes over it again at each level. */
  perDeepByte: 1 / 8,
};
const widest = 1000;
const mostSlots = 1024;
const shallowLevels = 10;

const codeOf = (character: string): number => character.charCodeAt(0);
const [quote, backslash, comma, colon] = [codeOf('"'), codeOf('\\'), codeOf(','), codeOf(':')];
const [openBracket, closeBracket, openBrace, closeBrace] = [codeOf('['), codeOf(']'), codeOf('{'), codeOf('}')];
const zero = codeOf('0');
const isDigit = (byte: number): boolean => byte >= zero && byte <= zero + 9;

/** Random, so that nobody can choose names whose hashes collide. */
const seed = randomInt(2 ** 31);

/** An array or object whose end has not been reached. */
interface Open {
  readonly start: number;
  names: number;
  /** A hash of its names so far. */
  layout: number;
  /** Of its names that are whole numbers. */
  least: number;
  greatest: number;
}

/**
 * Throws an `HttpError` for JSON that would hold the thread much longer than ordinary rows of the largest size do. It goes
 * over the bytes once, stops at the first limit, and leaves it to the parser to say whether they are JSON at all.
 */
export function checkCost(json: Uint8Array, maxBodyBytes: number): void {
  const budget = Math.floor(Math.max(maxBodyBytes, defaultMaxBodyBytes) / 4);
  const layouts = new Set<number>();
  const open: Open[] = [];
  let [cost, digits, textStart, textEnd] = [0, 0, 0, 0];

  for (let at = 0; at < json.length; at++) {
    const byte = json[at] as number;
    digits = isDigit(byte) ? digits + 1 : 0;
    if (byte === quote) {
      textStart = ++at;
      while (at < json.length && json[at] !== quote) at += json[at] === backslash ? 2 : 1;
      textEnd = at;
    } else if (byte === comma) {
      cost++;
    } else if (byte === colon) {
      const object = open.at(-1);
      if (!object || textEnd === 0) return;
      addName(object, json, textStart, textEnd);
      textEnd = 0;
      if (object.names > widest || !layouts.has(object.layout)) cost += weights.newName;
      layouts.add(object.layout);
    } else if (byte === openBracket || byte === openBrace) {
      open.push({ start: at, names: 0, layout: seed, least: Infinity, greatest: -1 });
      cost += weights.container;
    } else if (byte === closeBracket || byte === closeBrace) {
      const closed = open.pop();
      if (!closed) return;
      cost += slotsCost(closed);
      if (open.length >= shallowLevels) cost += (at - closed.start) * weights.perDeepByte;
    }

    if (digits > mostDigits) {
      throw new HttpError('invalid', `The body has a number of over ${mostDigits} digits. Send it as text.`);
    }
    if (open.length > deepest) throw new HttpError('invalid', `The body is nested over ${deepest} deep. Flatten it.`);
    if (cost > budget) throw tooManyValues(budget);
  }
}

/** The name is from `start` up to its closing quote at `end`. */
function addName(object: Open, json: Uint8Array, start: number, end: number): void {
  let number = start < end ? 0 : NaN;
  for (let at = start; at < end; at++) {
    const byte = json[at] as number;
    // FNV-1a.
    object.layout = Math.imul(object.layout ^ byte, 0x01000193);
    if (byte === backslash && number >= 0 && isEscapedDigit(json, at)) [object.least, object.greatest] = [0, mostSlots];
    number = isDigit(byte) ? number * 10 + byte - zero : NaN;
  }
  object.layout = Math.imul(object.layout ^ quote, 0x01000193);
  object.names++;
  if (number < object.least) object.least = number;
  if (number > object.greatest) object.greatest = number;
}

function isEscapedDigit(json: Uint8Array, at: number): boolean {
  return /^\\u003\d/.test(String.fromCharCode(...json.subarray(at, at + 6)));
}

function slotsCost({ least, greatest }: Open): number {
  if (greatest < 0) return 0;
  return least >= mostSlots ? weights.onlyLargeNumbers : Math.min(greatest, mostSlots) * weights.perSlot;
}

function tooManyValues(budget: number): HttpError {
  return new HttpError(
    'tooLarge',
    `The body has over ${budget} values, where objects, arrays, field names that differ and deep nesting count extra. ` +
      'Send less, send rows that have the same fields, or raise --max-body-bytes.',
  );
}

import { isoDate, numeralOf } from '@spillway/values';
import { checkDepth, isPlainObject, simplify, type Fields } from '../plain.ts';

/**
 * JSON that keeps what `JSON.stringify` drops or refuses. A BigInt is written in full; NaN and the infinities as
 * text; a Set or a typed array as an array; a Map as an object, or as pairs if a key is not text.
 * Throws a UsageError for a function, a symbol, a promise or a cycle.
 */
export function toJson(value: unknown, indent = 0): string {
  return write(value, ' '.repeat(indent), indent > 0 ? '\n' : '', 0);
}

/** A quote, a backslash, a control character or a surrogate. */
const needsEscape = /["\\]|[^ -\ud7ff\ue000-\uffff]/;

function writeText(text: string): string {
  return needsEscape.test(text) ? JSON.stringify(text) : `"${text}"`;
}

const labels = new Map<string, string>();

/** Rows repeat their keys, so each is escaped once. */
function labelOf(key: string): string {
  let label = labels.get(key);
  if (label === undefined) {
    if (labels.size >= 1000) labels.clear();
    labels.set(key, (label = `${writeText(key)}:`));
  }
  return label;
}

/** Whether `JSON.stringify`, which is several times faster, writes it as we do. */
function isOrdinary(value: unknown, depth: number): boolean {
  if (typeof value === 'string') return true;
  if (typeof value === 'number') return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  checkDepth(depth);
  if (value === null || value === undefined || typeof value === 'boolean') return true;
  if (typeof (value as Fields).toJSON === 'function') return false;
  if (Array.isArray(value)) {
    for (const item of value) if (!isOrdinary(item, depth + 1)) return false;
    return true;
  }
  if (!isPlainObject(value)) return false;
  for (const key in value) if (!isOrdinary(value[key], depth + 1)) return false;
  return true;
}

/** `JSON.stringify` indents by no more. */
const widestNativeStep = 10;

function write(given: unknown, step: string, margin: string, depth: number): string {
  if (typeof given === 'string') return writeText(given);
  if (typeof given === 'number') return Number.isFinite(given) ? numeralOf(given) : `"${given}"`;
  if (given instanceof Date) return `"${isoDate(given)}"`;
  checkDepth(depth);
  if (typeof given === 'object' && step.length <= widestNativeStep && isOrdinary(given, depth)) {
    const text = JSON.stringify(given, null, step);
    return margin.length > 1 ? text.replaceAll('\n', margin) : text;
  }
  let value = simplify(given);
  if (value === null || typeof value === 'boolean' || typeof value === 'bigint') return `${value}`;
  if (typeof value !== 'object' || value instanceof Date) return write(value, step, margin, depth);
  if (value instanceof Map && ![...value.keys()].every((key) => typeof key === 'string')) value = [...value];

  const inner = margin + step;
  let body = '';
  if (Array.isArray(value) || value instanceof Uint8Array) {
    for (const item of value) body += (body ? ',' : '') + inner + write(item, step, inner, depth + 1);
    return body ? `[${body}${margin}]` : '[]';
  }
  const map = value instanceof Map ? (value as Map<string, unknown>) : undefined;
  for (const key of map?.keys() ?? Object.keys(value as Fields)) {
    const item = map ? map.get(key) : (value as Fields)[key];
    if (item === undefined) continue;
    body += (body ? ',' : '') + inner + labelOf(key) + (step && ' ') + write(item, step, inner, depth + 1);
  }
  return body ? `{${body}${margin}}` : '{}';
}

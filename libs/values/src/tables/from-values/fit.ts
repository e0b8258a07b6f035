import { inspect } from 'node:util';
import { isRow } from '../objects.ts';
import { converterOf } from './scalars.ts';
import { widthOf, type DataType } from '../types.ts';

/** Gives undefined if the value fits, and else why not, such as `1.5 does not fit int32`. */
export type FitCheck = (value: unknown) => string | undefined;

/**
 * Null and undefined fit every type. Another value fits if reading it back gives the same value. If the type `isDeclared`, a
 * number may also be rounded to a float or to a decimal's scale, text may spell a decimal, date, time or UUID in any usual way,
 * an object may lack fields or stand for a map, and anything is JSON. Nothing may overflow.
 */
export function fitCheck(type: DataType, isDeclared = false): FitCheck {
  const misfit = (value: unknown): string =>
    `${inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 60, breakLength: Infinity })} does not fit ${nameOfType(type)}`;
  const check = checkOf(type, isDeclared, misfit);
  return (value) => (value === null || value === undefined ? undefined : check(value));
}

function checkOf(type: DataType, isDeclared: boolean, misfit: FitCheck): FitCheck {
  if (widthOf(type)) {
    const convert = converterOf(type, isDeclared);
    return (value) => (convert(value) === undefined ? misfit(value) : undefined);
  }
  switch (type.kind) {
    case 'list': {
      const check = fitCheck(type.item, isDeclared);
      return (value) => {
        if (value instanceof Float32Array && type.item.kind === 'float32') return undefined;
        const items = value instanceof Uint8Array && !isDeclared ? undefined : itemsIn(value);
        return items ? firstMisfit(items, check) : misfit(value);
      };
    }
    case 'map': {
      const [checkKey, checkItem] = [fitCheck(type.key, isDeclared), fitCheck(type.item, isDeclared)];
      return (value) => {
        const map = isDeclared || value instanceof Map ? mapIn(value) : undefined;
        if (!map || map.has(null) || map.has(undefined)) return misfit(value);
        return firstMisfit([...map.keys()], checkKey) ?? firstMisfit([...map.values()], checkItem);
      };
    }
    case 'struct': {
      const checks = new Map(type.fields.map((field) => [field.name, fitCheck(field.type, isDeclared)]));
      return (value) => {
        if (!isRow(value)) return misfit(value);
        let count = 0;
        for (const name in value) {
          const reason = (checks.get(name) ?? misfit)(checks.has(name) ? value[name] : value);
          if (reason) return checks.has(name) ? `${reason}, in the field ${name}` : reason;
          count++;
        }
        return isDeclared || count === checks.size ? undefined : misfit(value);
      };
    }
    case 'json':
      return (value) => (isDeclared || isJson(value) ? undefined : misfit(value));
    case 'bytes':
      return (value) => (value instanceof Uint8Array ? undefined : misfit(value));
    default:
      return (value) => {
        if (typeof value !== 'string') return misfit(value);
        return value.isWellFormed() ? undefined : `${misfit(value)}, since it holds half a character`;
      };
  }
}

function firstMisfit(items: ArrayLike<unknown>, check: FitCheck): string | undefined {
  let reason: string | undefined;
  for (let at = 0; at < items.length && reason === undefined; at++) reason = check(items[at]);
  return reason;
}

function isJson(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return true;
  return Array.isArray(value) ? value.every(isJson) : isRow(value) && Object.values(value).every(isJson);
}

/** The items of an array, a typed array or a Set. */
export function itemsIn(value: unknown): ArrayLike<unknown> | undefined {
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value)) return value as ArrayLike<unknown>;
  return value instanceof Set ? [...value] : undefined;
}

/** A Map, or one with the fields of an object. */
export function mapIn(value: unknown): ReadonlyMap<unknown, unknown> | undefined {
  return value instanceof Map ? value : isRow(value) ? new Map(Object.entries(value)) : undefined;
}

/** For messages. */
export function nameOfType(type: DataType): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`;
  if (type.kind === 'list') return `${nameOfType(type.item)}[]`;
  if (type.kind === 'map') return `map(${nameOfType(type.key)}, ${nameOfType(type.item)})`;
  if (type.kind !== 'struct') return type.kind;
  return `{ ${type.fields.map((field) => `${field.name}: ${nameOfType(field.type)}`).join(', ')} }`;
}

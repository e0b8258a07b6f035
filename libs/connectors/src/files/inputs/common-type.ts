// The one type of a column that files give different types, and how to store each file's cells as that.
import { cellsOf, childTypesOf, fitCheck, isSameType, nullVector, vectorOf, widthOf } from '@spillway/values';
import type { DataType, Field, Vector } from '@spillway/values';

const mostDigits = 38;

function isInteger({ kind }: DataType): boolean {
  return /^u?int\d/.test(kind);
}

function isFloat({ kind }: DataType): boolean {
  return kind === 'float32' || kind === 'float64';
}

export function isNumber(type: DataType): boolean {
  return isInteger(type) || isFloat(type) || type.kind === 'decimal';
}

/** Undefined if a handler would get different kinds of value from the two, or values that mean different things. */
export function commonType(one: DataType, other: DataType): DataType | undefined {
  if (isSameType(one, other)) return one;
  if (isNumber(one) && isNumber(other)) return commonNumber(one, other);
  if (one.kind === 'struct' && other.kind === 'struct') return commonStruct(one.fields, other.fields);
  if (one.kind === 'list' && other.kind === 'list') {
    const item = commonType(one.item, other.item);
    return item && { kind: 'list', item };
  }
  if (one.kind === 'map' && other.kind === 'map') {
    const [key, item] = [commonType(one.key, other.key), commonType(one.item, other.item)];
    return key && item && { kind: 'map', key, item };
  }
  if (one.kind === 'timestamp' && other.kind === 'timestamp') {
    return one.isInstant === other.isInstant ? { ...one, unit: 'nanos' } : undefined;
  }
  return holds(one, other) ? one : holds(other, one) ? other : undefined;
}

function holds(wide: DataType, { kind }: DataType): boolean {
  if (wide.kind === 'timestamp') return kind === 'date' && !wide.isInstant;
  return (wide.kind === 'text' && kind === 'uuid') || (wide.kind === 'timeInNanos' && kind === 'time');
}

function commonNumber(...types: [DataType, DataType]): DataType {
  if (types.some(isFloat)) return { kind: 'float64' };
  if (types.every(isInteger)) {
    const isSigned = types.some(({ kind }) => kind.startsWith('int'));
    const bitsOf = (type: DataType): number =>
      (widthOf(type) as number) * (isSigned && type.kind.startsWith('u') ? 16 : 8);
    const bits = Math.max(...types.map(bitsOf));
    if (bits <= 64) return { kind: `${isSigned ? '' : 'u'}int${bits}` } as DataType;
  }
  const scale = Math.max(...types.map((type) => (type.kind === 'decimal' ? type.scale : 0)));
  const whole = types.map((type) =>
    type.kind === 'decimal' ? type.precision - type.scale : String(256n ** BigInt(widthOf(type) as number)).length,
  );
  return { kind: 'decimal', precision: Math.min(Math.max(...whole) + scale, mostDigits), scale };
}

function commonStruct(some: readonly Field[], others: readonly Field[]): DataType | undefined {
  const types = new Map(some.map(({ name, type }) => [name, type]));
  for (const { name, type } of others) {
    const common = commonType(types.get(name) ?? type, type);
    if (!common) return undefined;
    types.set(name, common);
  }
  return { kind: 'struct', fields: Array.from(types, ([name, type]) => ({ name, type })) };
}

/** The same cells as a type that `commonType` gave. Undefined if one would change, as a huge integer would in a float. */
export function widened(vector: Vector, from: DataType, to: DataType): Vector | undefined {
  if (isSameType(from, to)) return vector;
  if (vector.children) {
    const fields = from.kind === 'struct' ? from.fields.map(({ name }) => name) : [];
    const children = childTypesOf(to).map((type, place) => {
      const at = to.kind === 'struct' ? fields.indexOf(to.fields[place]?.name as string) : place;
      const child = vector.children?.[at];
      return child ? widened(child, childTypesOf(from)[at] as DataType, type) : nullVector(type, vector.count);
    });
    return children.includes(undefined) ? undefined : { ...vector, children: children as Vector[] };
  }
  const cells = cellsOf(vector, from, true);
  // The looser check allows for text of another length, but would also let a float round.
  return cells.some(fitCheck(to, !isFloat(to))) ? undefined : vectorOf(cells, to, String);
}

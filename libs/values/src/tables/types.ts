import { isDeepStrictEqual } from 'node:util';

/** The types whose cells all take the same number of bytes, and that number. They are laid out as DuckDB lays them out. */
const widths = {
  boolean: 1,
  int8: 1,
  int16: 2,
  int32: 4,
  int64: 8,
  uint8: 1,
  uint16: 2,
  uint32: 4,
  uint64: 8,
  float32: 4,
  float64: 8,
  uuid: 16,
  /** Days since 1970. */
  date: 4,
  /** Microseconds since midnight; the second also has an offset. */
  time: 8,
  timeWithZone: 8,
  timeInNanos: 8,
  /** Months, days and microseconds. */
  interval: 16,
} as const;

export interface Field {
  readonly name: string;
  readonly type: DataType;
}

/** What a column holds. It is plain data, and is stored with its table. */
export type DataType =
  | { readonly kind: keyof typeof widths }
  | { readonly kind: 'text' | 'bytes' }
  /** With `isUntyped`, these are cells of a JSON file, which states no types: an output's type comes from their values. */
  | { readonly kind: 'json'; readonly isUntyped?: true }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  /** Without `isInstant`, it is a time on a wall clock, which handlers get as if that were in UTC. */
  | { readonly kind: 'timestamp'; readonly unit: 'micros' | 'nanos'; readonly isInstant: boolean }
  | { readonly kind: 'list'; readonly item: DataType }
  | { readonly kind: 'map'; readonly key: DataType; readonly item: DataType }
  | { readonly kind: 'struct'; readonly fields: readonly Field[] };

/** The bytes of one cell. Undefined for text, bytes and nested types. */
export function widthOf(type: DataType): number | undefined {
  if (type.kind === 'decimal') return type.precision <= 4 ? 2 : type.precision <= 9 ? 4 : type.precision <= 18 ? 8 : 16;
  return type.kind === 'timestamp' ? 8 : (widths as Partial<Record<DataType['kind'], number>>)[type.kind];
}

/** The types of a vector's children, in their order. */
export function childTypesOf(type: DataType): readonly DataType[] {
  if (type.kind === 'struct') return type.fields.map((field) => field.type);
  return type.kind === 'list' ? [type.item] : type.kind === 'map' ? [type.key, type.item] : [];
}

export function isSameType(one: DataType | undefined, other: DataType | undefined): boolean {
  if (!one || !other || one.kind !== other.kind) return one === other;
  return one.kind in widths || one.kind === 'text' || isDeepStrictEqual(one, other);
}

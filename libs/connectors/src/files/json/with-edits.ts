import { addTo } from '@spillway/base';
import { isFinerThanMs, readIso } from '@spillway/values';
import { isPlainObject, simplify } from '../plain.ts';
import { toJson } from './to-json.ts';

/**
 * Gives back the types that `stored` lost when it was shown by `toJson` and `edited`. At any depth, a value whose JSON is
 * unchanged is the stored one, and a changed one takes the stored type if it plainly spells one, and is otherwise left as
 * it is. A new row, or a value in place of a null, takes its types from the other rows. Neither argument is changed.
 */
export function withEdits(stored: unknown, edited: unknown): unknown {
  return restored(edited, stored, new Column([stored]));
}

/** The stored values that have one path, whichever row they are in. */
class Column {
  readonly #values: readonly unknown[];
  readonly example: unknown;
  #fields: Map<unknown, Column> | undefined;
  #newField: Column | undefined;
  #items: Column | undefined;
  #byJson: Map<string, unknown> | undefined;

  constructor(values: readonly unknown[]) {
    this.#values = values.filter((value) => value !== undefined && value !== null);
    this.example = this.#values[0];
  }

  find(json: string): unknown {
    return (this.#byJson ??= new Map(this.#values.map((value) => [toJson(value), value]))).get(json);
  }

  field(name: string): Column {
    // A Map's other entries are to a new one what other rows are to a new row.
    const entries = (): unknown[] =>
      this.#values.flatMap((value) => (value instanceof Map ? [...(value.values() as Iterable<unknown>)] : []));
    return (this.#fields ??= fieldsOf(this.#values)).get(name) ?? (this.#newField ??= new Column(entries()));
  }

  get items(): Column {
    return (this.#items ??= new Column(this.#values.flatMap(itemsOf)));
  }
}

/** In one pass, since an edit may ask for as many names as there are values. */
function fieldsOf(values: readonly unknown[]): Map<unknown, Column> {
  const byName = new Map<unknown, unknown[]>();
  for (const simple of values.map(simplify)) {
    const entries = simple instanceof Map ? simple : isPlainObject(simple) ? Object.entries(simple) : [];
    for (const [name, value] of entries) addTo(byName, name, value);
  }
  return new Map([...byName].map(([name, found]) => [name, new Column(found)]));
}

function fieldOf(value: unknown, name: string): unknown {
  const simple = simplify(value);
  if (simple instanceof Map) return simple.get(name);
  return isPlainObject(simple) && Object.hasOwn(simple, name) ? simple[name] : undefined;
}

function itemsOf(value: unknown): unknown[] {
  const simple = simplify(value);
  return Array.isArray(simple) || simple instanceof Map ? Array.from<unknown>(simple) : [];
}

/** `own` is the value that was in its place, which after rows have moved is only a guess. */
function restored(edited: unknown, own: unknown, column: Column): unknown {
  const json = toJson(edited);
  if (own !== undefined && toJson(own) === json) return own;
  return column.find(json) ?? retyped(edited, own, column);
}

function retyped(edited: unknown, own: unknown, column: Column): unknown {
  const model = own ?? column.example;
  if (model === undefined) return edited;
  if (Array.isArray(edited)) return collected(restoredItems(edited, itemsOf(own), column.items), model);
  if (!isPlainObject(edited)) return scalarLike(edited, model);
  const entries = Object.entries(edited).map(
    ([name, value]) => [name, restored(value, fieldOf(own, name), column.field(name))] as const,
  );
  if (model instanceof Map) return new Map(entries);
  const unshown = Object.entries(isPlainObject(own) ? own : {}).filter(
    ([name, value]) => value === undefined && !Object.hasOwn(edited, name),
  );
  return Object.fromEntries([...entries, ...unshown]);
}

/** Pairs the items that stayed, then those that moved, and then the rest in their order. */
function restoredItems(edited: readonly unknown[], stored: readonly unknown[], column: Column): unknown[] {
  const before = stored.map((item) => toJson(item));
  const after = edited.map((item) => toJson(item));
  const vacated = new Map<string, number[]>();
  // From the end, so that each is taken with `pop`: on a long array, `shift` moves every item.
  for (const [at, json] of [...before.entries()].reverse()) if (json !== after[at]) addTo(vacated, json, at);
  const sources = after.map((json, at) => (json === before[at] ? at : vacated.get(json)?.pop()));
  const taken = new Set(sources);
  const rest = stored.filter((_, at) => !taken.has(at)).values();
  return sources.map((source, at) =>
    source === undefined ? retyped(edited[at], rest.next().value, column) : stored[source],
  );
}

function scalarLike(edited: unknown, model: unknown): unknown {
  if (typeof model === 'bigint') return Number.isSafeInteger(edited) ? BigInt(edited as number) : edited;
  if (typeof edited !== 'string') return edited;
  if (typeof model === 'number') return /^(NaN|-?Infinity)$/.test(edited) ? Number(edited) : edited;
  return model instanceof Date && !isFinerThanMs(edited) ? (readIso(edited) ?? edited) : edited;
}

function collected(items: unknown[], model: unknown): unknown {
  if (model instanceof Set) return new Set(items);
  if (model instanceof Map) {
    const arePairs = items.every((item) => Array.isArray(item) && item.length === 2);
    return arePairs ? new Map(items as [unknown, unknown][]) : items;
  }
  if (model instanceof ArrayBuffer || model instanceof DataView) {
    const buffer = packed(items, new Uint8Array())?.buffer;
    return buffer && model instanceof DataView ? new DataView(buffer) : (buffer ?? items);
  }
  return ArrayBuffer.isView(model) ? (packed(items, model) ?? items) : items;
}

type TypedArray = ArrayBufferView & Readonly<Record<number, unknown>>;

/** Undefined unless each item fits. Floats are rounded to fit, as in any such array. */
function packed(items: readonly unknown[], model: ArrayBufferView): TypedArray | undefined {
  const { name } = model.constructor;
  const zero = name.startsWith('Big') ? 0n : 0;
  const numbers = items.map((item) => scalarLike(item, zero));
  if (numbers.some((number) => typeof number !== typeof zero)) return undefined;
  const array = (model.constructor as unknown as { from(items: unknown[]): TypedArray }).from(numbers);
  return name.startsWith('Float') || numbers.every((number, at) => array[at] === number) ? array : undefined;
}

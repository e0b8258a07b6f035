import { compile } from '@spillway/base';

type Fields = Record<string, unknown>;
/** Gives the copy of a field that is neither text nor a number. */
type FieldCopier = (field: unknown, key: string, depth: number) => unknown;
type Copier = (source: object, copyField: FieldCopier, depth: number) => Fields;

/** Beyond these, keys are data rather than the names of columns. */
const maxKeys = 100;
const maxKeyLength = 100;
const maxShapes = 10_000;
const usesBeforeCompiling = 1000;

/** One list of keys, and the way to the lists that are one key longer. */
class Shape {
  uses = 0;
  copy: Copier = spread;
  readonly #longer = new Map<string, Shape>();
  #lastKey = '';
  #last: Shape | undefined;

  with(key: string): Shape {
    if (this.#last && key === this.#lastKey) return this.#last;
    let shape = this.#longer.get(key);
    if (!shape) {
      this.#longer.set(key, (shape = new Shape()));
      if (++shapeCount > maxShapes) [noKeys, shapeCount] = [new Shape(), 0];
    }
    this.#lastKey = key;
    return (this.#last = shape);
  }
}

let noKeys = new Shape();
let shapeCount = 0;

/**
 * Copies the fields of a plain object, without those whose key is a symbol. Looking for symbols costs more than the copy itself,
 * so a list of keys that comes often gets an object literal of its own, which also stays fast among many shapes.
 */
export function copyFields(source: object, copyField: FieldCopier, depth: number): Fields {
  let shape = noKeys;
  let count = 0;
  for (const key in source) {
    if (++count > maxKeys || key.length > maxKeyLength) return spread(source, copyField, depth);
    shape = shape.with(key);
  }
  if (shape.uses < usesBeforeCompiling && ++shape.uses === usesBeforeCompiling) shape.copy = copierFor(source);
  return shape.copy(source, copyField, depth);
}

function spread(source: object, copyField: FieldCopier, depth: number): Fields {
  const result: Fields = { ...source };
  for (const key of Object.getOwnPropertySymbols(result)) Reflect.deleteProperty(result, key);
  for (const key in result) {
    const field = result[key];
    if (typeof field !== 'string' && typeof field !== 'number') result[key] = copyField(field, key, depth);
  }
  return result;
}

function copierFor(source: object): Copier {
  const fields: string[] = [];
  for (const key in source) {
    // In a literal, `__proto__` would set the prototype.
    if (key === '__proto__' || !Object.hasOwn(source, key)) return spread;
    const name = JSON.stringify(key);
    fields.push(
      `${name}: typeof (field = source[${name}]) === 'string' || typeof field === 'number' ? field : copyField(field, ${name}, depth)`,
    );
  }
  return (
    (compile(['source', 'copyField', 'depth'], `let field; return { ${fields.join()} };`) as Copier | undefined) ??
    spread
  );
}

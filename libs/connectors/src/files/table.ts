import { isPlainObject, simplify } from './plain.ts';
import { atRow, checkWellFormed } from './problems.ts';

/** Lays rows out as columns, which may first appear in any row. */
export class Table {
  readonly names: string[] = [];
  readonly #positions = new Map<string, number>();
  readonly #path: string;
  #rowCount = 0;

  constructor(path: string) {
    this.#path = path;
  }

  get rowCount(): number {
    return this.#rowCount;
  }

  /** One array for each name so far, with holes where a row has no value. A row that is no object goes under `value`. */
  add(rows: readonly unknown[]): unknown[][] {
    const { names } = this;
    const columns = names.map(() => new Array<unknown>(rows.length));
    let index = 0;
    try {
      for (; index < rows.length; index++) {
        const row = simplify(rows[index]);
        if (row === null) continue;
        const fields = isPlainObject(row) ? row : { value: row };
        let expected = 0;
        for (const name in fields) {
          const position = names[expected] === name ? expected : this.#positionOf(name);
          (columns[position] ??= new Array<unknown>(rows.length))[index] = fields[name];
          expected = position + 1;
        }
      }
    } catch (error) {
      throw atRow(error, this.#path, this.#rowCount + index + 1);
    }
    this.#rowCount += rows.length;
    return columns;
  }

  #positionOf(name: string): number {
    let position = this.#positions.get(name);
    if (position === undefined) {
      checkWellFormed(name);
      this.#positions.set(name, (position = this.names.push(name) - 1));
    }
    return position;
  }
}

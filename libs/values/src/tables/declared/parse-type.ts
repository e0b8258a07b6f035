import type { DataType, Field } from '../types.ts';

export const namedTypes = {
  text: { kind: 'text' },
  integer: { kind: 'int64' },
  number: { kind: 'float64' },
  boolean: { kind: 'boolean' },
  date: { kind: 'date' },
  timestamp: { kind: 'timestamp', unit: 'micros', isInstant: true },
  json: { kind: 'json' },
  int8: { kind: 'int8' },
  int16: { kind: 'int16' },
  int32: { kind: 'int32' },
  int64: { kind: 'int64' },
  uint8: { kind: 'uint8' },
  uint16: { kind: 'uint16' },
  uint32: { kind: 'uint32' },
  uint64: { kind: 'uint64' },
  float: { kind: 'float32' },
  float32: { kind: 'float32' },
  float64: { kind: 'float64' },
  localTimestamp: { kind: 'timestamp', unit: 'micros', isInstant: false },
  time: { kind: 'time' },
  bytes: { kind: 'bytes' },
  uuid: { kind: 'uuid' },
} as const satisfies Record<string, DataType>;

/** The type of a column, such as `text`, `decimal(10,2)`, `float[]`, `{ lat: number, lon: number }` or `map(text, integer)`. */
export type DeclaredType =
  keyof typeof namedTypes | `decimal(${string})` | `map(${string})` | `{${string}}` | `${string}[]`;

/** Column names and their types. */
export type DeclaredColumns = Readonly<Record<string, DeclaredType>>;

const mostDigits = 38;
const mostNesting = 32;
const choices = `${Object.keys(namedTypes).join(', ')}, decimal(10,2), a list like float[], { name: text } or map(text, integer)`;

type ToError = (problem: string) => Error;

/** If a type is not valid, it throws what `toError` makes of words that name the column, the fault and the fix. */
export function parseDeclared(columns: Readonly<Record<string, string>>, toError: ToError): Field[] {
  return Object.entries(columns).map(([name, text]) => ({ name, type: new TypeParser(name, text, toError).whole() }));
}

class TypeParser {
  /** Words, names in double quotes, `[]` and other single marks, with the next one last. */
  private readonly tokens: string[];

  constructor(
    private readonly column: string,
    private readonly text: string,
    private readonly toError: ToError,
  ) {
    this.tokens = [...(text.match(/"[^"]+"|\[\]|[\p{L}\p{N}_]+|\S/gu) ?? [])].reverse();
  }

  whole(): DataType {
    const type = this.type(0);
    if (this.tokens.length > 0) this.unexpected('the end');
    return type;
  }

  private type(depth: number): DataType {
    if (depth > mostNesting) this.refuse(`which nests more than ${mostNesting} deep. Use json.`);
    let type = this.single(depth + 1);
    while (this.skips('[]')) type = { kind: 'list', item: type };
    return type;
  }

  private single(depth: number): DataType {
    if (this.skips('{')) return this.struct(depth);
    if (this.skips('decimal')) return this.decimal();
    if (this.skips('map')) {
      const [key, item] = this.pair(() => this.type(depth));
      return { kind: 'map', key, item };
    }
    const word = this.word('a type');
    if (Object.hasOwn(namedTypes, word)) return namedTypes[word as keyof typeof namedTypes];
    return this.refuse(`${word === this.text ? 'which' : `in which ${word}`} is not known. Choose from: ${choices}.`);
  }

  private struct(depth: number): DataType {
    const fields = new Map<string, Field>();
    do {
      const name = this.word("a field's name").replaceAll('"', '');
      if (fields.has(name)) this.refuse(`which has the field ${name} twice. Remove one.`);
      this.expect(':');
      fields.set(name, { name, type: this.type(depth) });
    } while (this.skips(','));
    this.expect('}');
    return { kind: 'struct', fields: [...fields.values()] };
  }

  private decimal(): DataType {
    const [precision, scale] = this.pair(() => Number(/^\d+$/.exec(this.word('a number'))?.[0]));
    if (precision >= 1 && precision <= mostDigits && scale <= precision) return { kind: 'decimal', precision, scale };
    return this.refuse(
      `but a decimal has 1 to ${mostDigits} digits. Give their number, then how many follow the point.`,
    );
  }

  private pair<T>(read: () => T): [T, T] {
    this.expect('(');
    const first = read();
    this.expect(',');
    const second = read();
    this.expect(')');
    return [first, second];
  }

  private word(wanted: string): string {
    return /^("[^"]|[\p{L}\p{N}_])/u.test(this.tokens.at(-1) ?? '')
      ? (this.tokens.pop() as string)
      : this.unexpected(wanted);
  }

  private skips(token: string): boolean {
    return this.tokens.at(-1) === token && this.tokens.pop() === token;
  }

  private expect(token: string): void {
    if (!this.skips(token)) this.unexpected(`'${token}'`);
  }

  private unexpected(wanted: string): never {
    const found = this.tokens.length > 0 ? `has '${this.tokens.at(-1)}'` : 'ends';
    return this.refuse(
      `which ${found} where ${wanted} should be. Write it like decimal(10,2), float[], { name: text } or map(text, integer).`,
    );
  }

  private refuse(problem: string): never {
    throw this.toError(`the column '${this.column}' has the type '${this.text}', ${problem}`);
  }
}

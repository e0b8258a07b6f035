import { cellsOf, exactValueOf, fitCheck, isSameType, parseJson, typeOfShape, widenAll } from '@spillway/values';
import type { Column, DataType, FitCheck, Shape, Vector } from '@spillway/values';

export interface OutputColumn {
  readonly name: string;
  /** Every cell fits it. In a text format it is undefined where it would have to come from the values. */
  readonly type: DataType | undefined;
  /** Set if only some of its tables know how they were spelled, so that none's spelling is used. */
  readonly dropsSpelling: boolean;
}

/** A cell that does not fit its declared type. */
export interface Misfit {
  readonly at: number;
  readonly reason: string;
}

/** JSON is slow to parse, and both the survey and the writer need its values. */
const parsed = new WeakMap<Column, readonly unknown[]>();

/** A column's cells as values, also if it has a vector. */
export function cellsIn(column: Column): readonly unknown[] {
  const { values, vector, type, isFine } = column;
  const cells = values ?? parsed.get(column) ?? (vector && type ? cellsOf(vector, type, isFine) : []);
  if (vector && type?.kind === 'json') parsed.set(column, cells);
  return cells;
}

export function isUntyped(type: DataType | undefined): boolean {
  return type?.kind === 'json' && type.isUntyped === true;
}

const mayBeWholeFloat = /\d(?:\.0+\b|e)/i;
const stringOrFloat = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.])\d+[.e][\d.e+-]+/gi;

/** The cells of JSON that have a numeral like `2.0`, with a fraction in its place, so that their type is floating-point. */
function withWholeFloats(json: Vector): unknown[] {
  const { buffer, byteOffset, length } = json.data as Uint8Array;
  if (!mayBeWholeFloat.test(Buffer.from(buffer, byteOffset, length).toString('latin1'))) return [];
  const fraction = (part: string): string =>
    part[0] !== '"' && Number.isSafeInteger(exactValueOf(part)) ? '0.5' : part;
  return (cellsOf(json, { kind: 'text' }) as (string | null)[])
    .filter((text): text is string => text !== null && mayBeWholeFloat.test(text))
    .map((text) => parseJson(text.replace(stringOrFloat, fraction)));
}

function hasIntegers(shape: Shape): boolean {
  if (typeof shape === 'string') return shape === 'integer';
  return shape.kind === 'struct' ? [...shape.fields.values()].some(hasIntegers) : hasIntegers(shape.item);
}

function hasCells({ values, vector }: Column): boolean {
  if (!vector) return values?.some((value) => value !== null) ?? false;
  return vector.count > 0 && vector.nulls?.includes(0) !== false;
}

/** The one type that some tables state: undefined until one does, and null once it is ruled out. */
type Claim = DataType | undefined | null;

function withClaim(claim: Claim, type: DataType): Claim {
  return claim === undefined ? type : claim && isSameType(claim, type) ? claim : null;
}

/**
 * Finds the type of one output column from all its tables. A declared type wins. Next comes the type that the tables state,
 * if they agree and every cell fits it exactly. Otherwise the values decide.
 */
export class ColumnSurvey {
  #declared: Claim;
  #stated: Claim;
  /** The type that a handler's changed cells came with. */
  #changedFrom: DataType | undefined;
  #check: FitCheck | undefined;
  #shape: Shape = 'null';
  /** Whether some cells were not checked against the type that is now stated, and whether some are not in the shape. */
  readonly #missed = { check: false, shape: false };
  readonly #seen = { spelled: false, unspelled: false, changedJson: false };

  constructor(
    private readonly name: string,
    private readonly isText: boolean,
  ) {}

  /** Undefined if it takes another pass over the tables to tell. */
  get result(): OutputColumn | undefined {
    const type = this.#declared ?? this.#stated;
    if (type ? this.#missed.check : this.#missed.shape && !this.isText) return undefined;
    return {
      name: this.name,
      type: type ?? (this.isText ? undefined : typeOfShape(this.#shape)),
      dropsSpelling: this.isText && ((this.#seen.spelled && this.#seen.unspelled) || this.#seen.changedJson),
    };
  }

  /** Starts another pass. What the tables state is kept. */
  rewind(): void {
    this.#shape = 'null';
    this.#missed.check = this.#missed.shape = false;
  }

  add(column: Column): Misfit | undefined {
    this.#addClaim(column);
    if (!hasCells(column)) return undefined;
    this.#seen[column.spelling ? 'spelled' : 'unspelled'] = true;
    this.#seen.changedJson ||= isUntyped(column.type) && !column.vector;
    const type = this.#declared ?? this.#stated;
    if (type && column.vector && isSameType(column.type, type)) {
      this.#missed.shape = true;
      return undefined;
    }
    if (!type && this.isText) return undefined;
    const cells = cellsIn(column);
    if (!this.isText) this.#shape = widenAll(this.#shape, cells);
    if (!this.isText && column.vector && isUntyped(column.type) && hasIntegers(this.#shape))
      this.#shape = widenAll(this.#shape, withWholeFloats(column.vector));
    if (!type) return undefined;
    const check = (this.#check ??= fitCheck(type, Boolean(this.#declared)));
    const at = cells.findIndex((cell) => check(cell) !== undefined);
    if (at >= 0 && this.#declared) return { at, reason: check(cells[at]) as string };
    if (at >= 0) this.#stated = null;
    return undefined;
  }

  #addClaim({ type, isDeclared, vector }: Column): void {
    if (!type || isUntyped(type)) return;
    const [declared, before] = [this.#declared, this.#declared ?? this.#stated];
    this.#stated = withClaim(this.#stated, type);
    if (isDeclared) this.#declared = withClaim(declared, type);
    else if (!vector) this.#changedFrom = type;
    // A handler that changes a cell undoes the declaration for its table, and the result must not depend on where tables end.
    if (this.#declared && isSameType(this.#declared, this.#changedFrom)) this.#declared = null;
    const now = this.#declared ?? this.#stated;
    if (now === before && !declared === !this.#declared) return;
    this.#check = undefined;
    const isStricter = !isSameType(now ?? undefined, before ?? undefined) || !this.#declared;
    if (isStricter && (this.#seen.spelled || this.#seen.unspelled)) this.#missed.check = true;
  }
}

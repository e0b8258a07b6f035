import { cellsOf, fitCheck, isSameType, typeOfShape, widenAll } from '@spillway/values';
import type { Column, DataType, FitCheck, Shape } from '@spillway/values';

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

/** A column's cells as values, also if it has a vector. */
export function cellsIn({ values, vector, type, isFine }: Column): readonly unknown[] {
  return values ?? (vector && type ? cellsOf(vector, type, isFine) : []);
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
  readonly #seen = { spelled: false, unspelled: false };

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
      dropsSpelling: this.isText && this.#seen.spelled && this.#seen.unspelled,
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
    const type = this.#declared ?? this.#stated;
    if (type && column.vector && isSameType(column.type, type)) {
      this.#missed.shape = true;
      return undefined;
    }
    if (!type && this.isText) return undefined;
    const cells = cellsIn(column);
    if (!this.isText) this.#shape = widenAll(this.#shape, cells);
    if (!type) return undefined;
    const check = (this.#check ??= fitCheck(type, Boolean(this.#declared)));
    const at = cells.findIndex((cell) => check(cell) !== undefined);
    if (at >= 0 && this.#declared) return { at, reason: check(cells[at]) as string };
    if (at >= 0) this.#stated = null;
    return undefined;
  }

  #addClaim({ type, isDeclared, vector }: Column): void {
    if (!type) return;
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

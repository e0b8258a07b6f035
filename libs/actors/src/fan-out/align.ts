import { addTo, type Eventually } from '@spillway/base';
import { digest, Rows, type Datum, type Slice } from '@spillway/values';

/** Consecutive rows of a fan-out's input, and where an earlier unit has them, if one does. */
export interface Piece extends Slice {
  readonly unit: number | undefined;
  /** The place of the first of them among that unit's rows. */
  readonly offset: number;
}

type Claim = Piece & { readonly unit: number };

/**
 * Finds each row of `input` among the rows of earlier units, using each of those at most once.
 * A row is known by where it is stored or, failing that, by its content and its occurrence.
 */
export function align(input: Rows, units: ReadonlyMap<number, Rows>): Eventually<Piece[]> {
  if (units.size === 0)
    return input.slices.map(({ datum, from, to }) => ({ datum, from, to, unit: undefined, offset: 0 }));
  const free = new Map<Datum, Claim[]>();
  for (const [unit, rows] of units) {
    let offset = 0;
    for (const slice of rows.slices) {
      const claim = { datum: slice.datum, from: slice.from, to: slice.to, unit, offset };
      addTo(free, slice.datum, claim);
      offset += slice.to - slice.from;
    }
  }
  const pieces = input.slices.flatMap((slice) => takeInPlace(slice, free.get(slice.datum) ?? []));
  const leftOver = [...free.values()].flat().sort((a, b) => a.unit - b.unit || a.offset - b.offset);
  return leftOver.length > 0 && pieces.some((piece) => piece.unit === undefined)
    ? matchContent(pieces, leftOver)
    : pieces;
}

function part<P extends Piece>(piece: P, from: number, to: number): P {
  return { ...piece, from, to, offset: piece.offset + from - piece.from };
}

/** Cuts `slice` along the claims on its datum, and removes from `claims` what it uses. */
function takeInPlace({ datum, from, to }: Slice, claims: Claim[]): Piece[] {
  const pieces: Piece[] = [];
  for (let at = from, end = to; at < to; at = end) {
    const index = claims.findIndex((claim) => claim.from <= at && at < claim.to);
    const claim = claims[index];
    if (claim) {
      end = Math.min(to, claim.to);
      pieces.push(part(claim, at, end));
      claims.splice(
        index,
        1,
        ...[part(claim, claim.from, at), part(claim, end, claim.to)].filter((rest) => rest.to > rest.from),
      );
    } else {
      end = claims.reduce((nearest, next) => (next.from > at ? Math.min(nearest, next.from) : nearest), to);
      pieces.push({ datum, from: at, to: end, unit: undefined, offset: 0 });
    }
  }
  return pieces;
}

function rowsIn(slices: readonly Slice[]): Rows {
  return slices.reduce((rows, { datum, from, to }) => rows.add(datum, from, to), new Rows());
}

async function matchContent(pieces: readonly Piece[], leftOver: readonly Claim[]): Promise<Piece[]> {
  const old = rowsIn(leftOver);
  const partners = await pairUp(rowsIn(pieces.filter((piece) => piece.unit === undefined)), old);
  const units = new Int32Array(old.count);
  const offsets = new Int32Array(old.count);
  let position = 0;
  for (const { unit, offset, from, to } of leftOver) {
    units.fill(unit, position, position + to - from);
    for (let at = 0; at < to - from; at++) offsets[position++] = offset + at;
  }
  position = 0;
  return pieces.flatMap((piece) => {
    if (piece.unit !== undefined) return [piece];
    const runs: { -readonly [K in keyof Piece]: Piece[K] }[] = [];
    for (let at = piece.from; at < piece.to; at++) {
      const partner = partners[position++] as number;
      const [unit, offset = 0] = [units[partner], offsets[partner]];
      const last = runs.at(-1);
      if (last && last.unit === unit && (unit === undefined || last.offset + at - last.from === offset)) last.to++;
      else runs.push({ datum: piece.datum, from: at, to: at + 1, unit, offset });
    }
    return runs;
  });
}

/**
 * For each of `fresh`, the position of its equal in `old`, or -1. Both are read side by side, and only rows that are still
 * unpaired are remembered, so memory follows how far rows have moved rather than how many there are.
 */
async function pairUp(fresh: Rows, old: Rows): Promise<Int32Array> {
  const partners = new Int32Array(fresh.count).fill(-1);
  const sides = [fresh, old].map((rows) => ({
    batches: rows.batches(),
    position: 0,
    unpaired: new Map<string, { positions: number[]; taken: number }>(),
  }));
  for (let hasMore = true; hasMore;) {
    hasMore = false;
    for (const [index, side] of sides.entries()) {
      const other = sides[1 - index] as typeof side;
      const batch = await side.batches.next();
      if (batch.done) continue;
      hasMore = true;
      for (const row of batch.value) {
        const [content, position] = [digest(row), side.position++];
        const equals = other.unpaired.get(content);
        if (!equals) {
          if (!side.unpaired.get(content)?.positions.push(position))
            side.unpaired.set(content, { positions: [position], taken: 0 });
          continue;
        }
        const partner = equals.positions[equals.taken++] as number;
        if (equals.taken === equals.positions.length) other.unpaired.delete(content);
        if (index === 0) partners[position] = partner;
        else partners[partner] = position;
      }
    }
  }
  return partners;
}

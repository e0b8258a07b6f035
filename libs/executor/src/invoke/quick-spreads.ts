// In Node 20, `{ ...row, more }` gives every result a hidden class of its own, which makes it nine times as slow to build and
// to read. V8 stops doing that at a place in the code once it has seen an object with a private field there.

// eslint-disable-next-line @typescript-eslint/no-extraneous-class
class Same {
  constructor(object: object) {
    return object;
  }
}

/** Gives a private field to the object that it is constructed with. Nothing else can see or copy that field. */
class Marked extends Same {
  // eslint-disable-next-line no-unused-private-class-members
  readonly #mark = true;
}

const isNeeded = parseInt(process.versions.v8) < 12;
/** V8 takes no notes on a function's first few calls, so marking one row would not be enough. */
const stride = 64;

/** For a handler's own copy of the row at a place. */
export function forQuickSpread<T>(row: T, at: number): T {
  if (at % stride === stride - 1 && isNeeded && typeof row === 'object' && row !== null) new Marked(row);
  return row;
}

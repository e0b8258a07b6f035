/** A number where that is exact, and a BigInt where it is not. */
export function narrow(integer: bigint): number | bigint {
  const number = Number(integer);
  return Number.isSafeInteger(number) ? number : integer;
}

/** The value of a numeral; an integer is never rounded. */
export function numberFrom(numeral: string): number | bigint {
  const number = Number(numeral);
  return Math.abs(number) > Number.MAX_SAFE_INTEGER && /^[-+]?\d+(\.0+)?$/.test(numeral)
    ? BigInt(numeral.replace(/\.0+$/, ''))
    : number;
}

/** No double needs more. */
const mostDigits = 17;

/** Whether `value` is a number that lacks digits of its numeral. Some programs spell the double 0.1 as 0.10000000000000001. */
export function isRounded(numeral: string, value: unknown): boolean {
  if (typeof value !== 'number') return false;
  const shortest = String(value);
  if (shortest === numeral) return false;
  const digits = digitsOf(numeral);
  if (digits === '' || digits === digitsOf(shortest)) return false;
  if (digits.length > mostDigits) return true;
  // Of two numerals that are equally near, JavaScript prints the larger, and C may print the smaller.
  return digits !== digitsOf(value.toPrecision(digits.length)) && `${digits}5` !== digitsOf(value.toPrecision(100));
}

function digitsOf(numeral: string): string {
  return /[1-9](\d*[1-9])?/.exec(numeral.replace(/e.*|\D/gi, ''))?.[0] ?? '';
}

/** As `numberFrom`, but the numeral itself where a number would lose digits. */
export function exactValueOf(numeral: string): number | bigint | string {
  const value = numberFrom(numeral);
  return isRounded(numeral, value) ? numeral : value;
}

/** A large float gets an exponent, so that it is not read back as a BigInt. */
export function numeralOf(number: number): string {
  return Math.abs(number) > Number.MAX_SAFE_INTEGER ? number.toExponential() : `${number}`;
}

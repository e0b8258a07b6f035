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

/** A large float gets an exponent, so that it is not read back as a BigInt. */
export function numeralOf(number: number): string {
  return Math.abs(number) > Number.MAX_SAFE_INTEGER ? number.toExponential() : `${number}`;
}

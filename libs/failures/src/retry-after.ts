const plainNumber = /^\d+(\.\d+)?$/;

/**
 * The wait that an answer asks for, by `retry-after-ms`, or by `Retry-After` in seconds or as a date. Undefined if it
 * has neither. The wait is not capped here: `recordFailure` does that, for every source.
 */
export function retryAfterMs(headers: Pick<Headers, 'get'>, now: number): number | undefined {
  const exact = headers.get('retry-after-ms') ?? '';
  if (plainNumber.test(exact)) return Math.ceil(Number(exact));
  const value = headers.get('retry-after') ?? '';
  if (plainNumber.test(value)) return Math.ceil(Number(value) * 1000);
  // The server's own clock, where it gives one, cancels any skew between the two machines.
  const wait = httpDate(value) - (httpDate(headers.get('date') ?? '') || now);
  return Number.isNaN(wait) ? undefined : Math.max(wait, 0);
}

/** HTTP dates start with the day's name and are in GMT, even the old form that does not say so. */
function httpDate(text: string): number {
  return /^[a-z]{3}.* \d\d:\d\d:\d\d/i.test(text)
    ? Date.parse(/\d\d:\d\d \d{4}$/.test(text) ? `${text} GMT` : text)
    : NaN;
}

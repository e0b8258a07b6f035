/** The wait that a `Retry-After` header asks for, in seconds or as a date; undefined if it is neither. */
export function retryAfterMs(headers: Headers, now: number): number | undefined {
  const value = headers.get('retry-after') ?? '';
  if (/^\d+(\.\d+)?$/.test(value)) return Math.ceil(Number(value) * 1000);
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

import prettyMs from 'pretty-ms';

export function duration(ms: number): string {
  return prettyMs(Math.max(0, Math.round(ms)), { unitCount: 2, secondsDecimalDigits: ms < 60_000 ? 1 : 0 });
}

export function ago(time: number): string {
  return `${prettyMs(Math.max(1000, Date.now() - time), { compact: true })} ago`;
}

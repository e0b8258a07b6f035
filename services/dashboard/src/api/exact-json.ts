const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

export function isInexact(value: unknown): value is number {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/** Keeps the digits of a 64-bit id, for `JSON.stringify` to write back. An older browser rounds it, as usual. */
export function parseJson(text: string): unknown {
  return JSON.parse(text, (_key, value: unknown, context?: { source: string }) =>
    isInexact(value) && context && rawJSON ? rawJSON(context.source) : value,
  );
}

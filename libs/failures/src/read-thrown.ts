/** A property of anything, or undefined. */
export function read(object: unknown, key: string | number): unknown {
  try {
    return (object as Record<string, unknown> | undefined)?.[key];
  } catch {
    return undefined;
  }
}

/** A getter or a proxy on a thrown value may itself throw. */
export function attempt<T>(get: () => T): T | undefined {
  try {
    return get();
  } catch {
    return undefined;
  }
}

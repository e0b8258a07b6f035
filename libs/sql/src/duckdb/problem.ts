/** What DuckDB says of a query that it could not run. */
export interface Problem {
  /** Such as `Binder` or `Conversion`. */
  readonly type: string;
  readonly message: string;
  /** In the text of the query, in bytes. */
  readonly position: number | undefined;
  readonly missing: { readonly what: 'column' | 'function'; readonly name: string } | undefined;
  readonly candidates: readonly string[];
}

const missingColumn =
  /(?:^Referenced column|column named|^Column) "?(.+?)"?(?: (?:was )?not found| does not exist| referenced that| in \w+ list|$)/m;

/** Undefined for an error that is not DuckDB's. */
export function problemOf(error: unknown): Problem | undefined {
  const json = error instanceof Error ? /\{"exception_type":[^]*/.exec(error.message)?.[0] : undefined;
  if (json === undefined) return undefined;
  const fields = JSON.parse(json) as Partial<Record<string, string>>;
  const { exception_type: type = '', exception_message: message = '', name, position, candidates } = fields;
  const column = type === 'Binder' ? missingColumn.exec(message)?.[1] : undefined;
  const isFunction = fields.error_subtype === 'MISSING_ENTRY' && fields.type?.endsWith('Function');
  return {
    type,
    // Its settings are locked, so advice to change one is left out.
    message: message.replace(/(\n|, or SET )[^]*/, '').replace(/(?<![.!?])$/, '.'),
    position: position === undefined ? undefined : Number(position),
    missing:
      column === undefined
        ? isFunction && name
          ? { what: 'function', name }
          : undefined
        : { what: 'column', name: column },
    candidates: candidates?.split(',') ?? [],
  };
}

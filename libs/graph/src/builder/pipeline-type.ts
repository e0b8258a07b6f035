/** A graph of nodes that turns an `I` into an `O`. */
export interface Pipeline<I = never, O = unknown> {
  readonly name: string;
  /** Only for the type checker. */
  readonly '~pipeline': (input: I) => O;
}

export function isPipeline(value: unknown): value is Pipeline {
  return typeof value === 'object' && value !== null && '~pipeline' in value;
}

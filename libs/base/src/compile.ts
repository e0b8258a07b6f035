/**
 * A function made from source text, for code that V8 runs fast only when it names its fields. Names must go into `body` as quoted
 * literals. Undefined if Node was started with --disallow-code-generation-from-strings.
 */
export function compile(parameters: readonly string[], body: string): unknown {
  try {
    // eslint-disable-next-line @typescript-eslint/no-implied-eval
    return new Function(...parameters, body);
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}

import type { Failure } from '@spillway/base';

/** The codes of the failures whose messages the runtime or a connector makes from a value, a key or a field's name. */
const quotingCodes = new Set<string | undefined>([
  'WRONG_TYPE',
  'WRONG_LENGTH',
  'SCHEMA_MISMATCH',
  'NOT_CARRIABLE',
  'UNKNOWN_COLUMN',
  'INVALID_KEY',
  'INVALID_JSON',
]);

/** What a log may say of a failure. The text of a handler's own error is the handler's to keep free of data. */
export function loggable({ kind, code, classes, message, stack }: Failure): Pick<Failure, 'message' | 'stack'> {
  // A raise fills its message from a row, and that of a thrown value which is no error is a print of the value.
  const quotesData = quotingCodes.has(code) || kind === 'raised' || !classes.includes('Error');
  if (!quotesData) return { message, stack };
  return {
    message: `It failed with ${code ?? kind}. The message quotes data, so read it in the run's losses or with inspect.`,
  };
}

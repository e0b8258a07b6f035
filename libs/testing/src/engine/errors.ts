import { EngineError, type EngineErrorCode } from '@spillway/engine';

/** With no stack, which is slow to take, and would make a stored failure depend on how the test was started. */
export function engineError(code: EngineErrorCode, message: string): EngineError {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = new EngineError(code, message);
  Error.stackTraceLimit = stackTraceLimit;
  return error;
}

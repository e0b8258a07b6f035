export { causeChain, classify, kindOfStatus } from './classify.ts';
export { errorFrom, loggableError, recordError, stackOf, withLoggableErrors } from './record-error.ts';
export { makeFailure, recordFailure, type FailurePlace } from './record-failure.ts';
export { credentialsIn } from './http-errors.ts';
export { looksRandom, redact, redacted } from './redact.ts';
export { retryAfterMs } from './retry-after.ts';

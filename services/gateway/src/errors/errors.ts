import { PipelineError, UsageError, type UsageErrorCode } from '@spillway/base';
import { EngineError } from '@spillway/engine';
import { hidePaths } from './hide-paths.ts';

const statuses = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  notFound: 404,
  timeout: 408,
  refused: 409,
  tooLarge: 413,
  notJson: 415,
  overloaded: 429,
  internal: 500,
  damaged: 500,
  storeFull: 503,
  noWorker: 503,
  closed: 503,
  unavailable: 503,
} satisfies Record<UsageErrorCode, number> & Record<string, number>;

export type ErrorCode = keyof typeof statuses;
export const errorCodes = Object.keys(statuses) as ErrorCode[];

/** A message may quote a name or an id from the request, which can be any size. */
const longestMessage = 1000;

/** An error whose message is fit for the caller. */
export class HttpError extends Error {
  override readonly name = 'HttpError';
  readonly status: number;

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message.length > longestMessage ? `${message.slice(0, longestMessage).toWellFormed()}…` : message);
    this.status = statuses[code];
  }

  get headers(): Record<string, string> {
    if (this.status === 401) return { 'www-authenticate': 'Bearer' };
    if (this.status !== 429 && this.status !== 503) return {};
    return { 'retry-after': this.code === 'storeFull' ? '60' : '1' };
  }

  get body(): string {
    return JSON.stringify({ error: { message: this.message, code: this.code } });
  }
}

/** What to tell the caller. Of an error that nobody foresaw, nothing. */
export function httpErrorOf(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof UsageError) return new HttpError(error.code ?? 'invalid', hidePaths(error.message));
  if (error instanceof PipelineError) return new HttpError('invalid', hidePaths(error.message));
  if (error instanceof EngineError) {
    if (error.code === 'full') return new HttpError('storeFull', 'The store is full. Give it more room.');
    if (error.code === 'damaged') return new HttpError('damaged', hidePaths(error.message));
    if (error.code === 'missing') return new HttpError('notFound', 'That is no longer kept in the store.');
    return new HttpError('unavailable', 'The store does not answer. Try again.');
  }
  const { statusCode = 500, message = '' } = Object(error) as { statusCode?: number; message?: string };
  if (statusCode < 500) return new HttpError('invalid', message);
  return new HttpError('internal', 'The server failed to answer. Its log says where.');
}

/** For the log. The message is left out, because it may quote a payload. */
export function traceOf(error: unknown): Record<string, unknown> {
  const { name, code, message = '', stack = '' } = Object(error) as Partial<NodeJS.ErrnoException>;
  const frames = stack.replace(message, '').split('\n');
  return { error: name, code, stack: frames.filter((line) => line.startsWith('    at ')).join('\n') };
}

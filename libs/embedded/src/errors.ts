import { EngineError } from '@spillway/protocol';

export function codeOf(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function closedError(dir: string): EngineError {
  return new EngineError('closed', `The store in ${dir} has been closed.`);
}

/** Names a failure of the file system or of LMDB in the port's terms. */
export function storageError(dir: string, cause: unknown): EngineError {
  if (cause instanceof EngineError) return cause;
  const code = codeOf(cause);
  return code === 'ENOSPC' || code === 'EDQUOT'
    ? new EngineError('full', `The disk that holds ${dir} is full. Free some space on it.`, { cause })
    : new EngineError('unavailable', `The store in ${dir} cannot be used: ${messageOf(cause)}`, { cause });
}

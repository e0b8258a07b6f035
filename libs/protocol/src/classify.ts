import { isFailureKind, type ErrorRecord, type FailureKind } from './failure.ts';

function table(kinds: Partial<Record<FailureKind, string>>): ReadonlyMap<string, FailureKind> {
  return new Map(
    Object.entries(kinds).flatMap(([kind, names]) => names.split(/\s+/).map((name) => [name, kind as FailureKind])),
  );
}

const byCode = table({
  network: `ECONNRESET ECONNREFUSED ECONNABORTED EPIPE ENOTFOUND EAI_AGAIN EHOSTUNREACH EHOSTDOWN ENETUNREACH ENETDOWN
    ENETRESET ERR_STREAM_PREMATURE_CLOSE ERR_SOCKET_CLOSED ERR_NETWORK UND_ERR_SOCKET UND_ERR_CLOSED`,
  timeout: `ETIMEDOUT ESOCKETTIMEDOUT ERR_SOCKET_CONNECTION_TIMEOUT UND_ERR_CONNECT_TIMEOUT UND_ERR_HEADERS_TIMEOUT
    UND_ERR_BODY_TIMEOUT`,
  outOfMemory: 'ENOMEM ERR_MEMORY_ALLOCATION_FAILED ERR_WORKER_OUT_OF_MEMORY',
  notFound: 'ENOENT',
  permissionDenied: 'EACCES EPERM',
  device: 'ENODEV ENXIO EIO',
});

const byClass = table({
  timeout: 'TimeoutError',
  network: 'NetworkError ConnectionError',
  invalidData: 'SyntaxError URIError ZodError $ZodError ValiError',
  logic: 'TypeError RangeError ReferenceError EvalError AssertionError',
});

/** The kind of an HTTP error status; undefined for a status that is not an error. */
export function kindOfStatus(status: number): FailureKind | undefined {
  if (status === 408 || status === 504) return 'timeout';
  if (status === 429 || (status >= 500 && status < 600)) return 'network';
  if (status === 401 || status === 403) return 'permissionDenied';
  if (status === 404 || status === 410) return 'notFound';
  return status >= 400 && status < 500 ? 'invalidData' : undefined;
}

function statedKind({ classes, code, fields }: ErrorRecord): FailureKind | undefined {
  if (classes.includes('PipelineError') && isFailureKind(fields.kind)) return fields.kind;
  const status = fields.status ?? fields.statusCode;
  return byCode.get(code ?? '') ?? (typeof status === 'number' ? kindOfStatus(status) : undefined);
}

/** V8 gives a failed allocation no class or code of its own. It is known by the built-in frame that threw it. */
const failedAllocation = /^RangeError: Array buffer allocation failed\n\s+at new \w*ArrayBuffer \(<anonymous>\)/;

function classKind({ classes, stack = '' }: ErrorRecord): FailureKind | undefined {
  if (failedAllocation.test(stack)) return 'outOfMemory';
  for (const name of classes) {
    const kind = byClass.get(name);
    if (kind) return kind;
  }
  return undefined;
}

export function causeChain(error: ErrorRecord): ErrorRecord[] {
  return error.cause ? [error, ...causeChain(error.cause)] : [error];
}

/** Codes and statuses anywhere in the chain come before classes, since `fetch` wraps a network error in a TypeError. */
export function classify(error: ErrorRecord): FailureKind {
  const chain = causeChain(error);
  return chain.map(statedKind).find(Boolean) ?? chain.map(classKind).find(Boolean) ?? 'unknown';
}

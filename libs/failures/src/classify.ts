import { isFailureKind, kindTable, type ErrorRecord, type FailureKind } from '@spillway/base';
import { clientKind } from './client-kinds.ts';

const byCode = kindTable({
  network: `ECONNRESET ECONNREFUSED ECONNABORTED EPIPE ENOTFOUND EAI_AGAIN EHOSTUNREACH EHOSTDOWN ENETUNREACH ENETDOWN
    ENETRESET ERR_STREAM_PREMATURE_CLOSE ERR_SOCKET_CLOSED ERR_NETWORK UND_ERR_SOCKET UND_ERR_CLOSED`,
  timeout: `ETIMEDOUT ESOCKETTIMEDOUT ERR_SOCKET_CONNECTION_TIMEOUT UND_ERR_CONNECT_TIMEOUT UND_ERR_HEADERS_TIMEOUT
    UND_ERR_BODY_TIMEOUT`,
  outOfMemory: 'ENOMEM ERR_MEMORY_ALLOCATION_FAILED ERR_WORKER_OUT_OF_MEMORY',
  notFound: 'ENOENT',
  permissionDenied: 'EACCES EPERM',
  device: 'ENODEV ENXIO EIO',
  // A refused certificate will be refused again, though clients report it as a failed connection.
  unknown: `CERT_HAS_EXPIRED DEPTH_ZERO_SELF_SIGNED_CERT SELF_SIGNED_CERT_IN_CHAIN UNABLE_TO_VERIFY_LEAF_SIGNATURE
    UNABLE_TO_GET_ISSUER_CERT_LOCALLY ERR_TLS_CERT_ALTNAME_INVALID`,
});

const byClass = kindTable({
  timeout: 'TimeoutError APIConnectionTimeoutError',
  network: 'NetworkError ConnectionError APIConnectionError',
  permissionDenied: 'CredentialsProviderError CredentialsError',
  invalidData: 'SyntaxError URIError ZodError $ZodError ValiError',
  logic: 'TypeError RangeError ReferenceError EvalError AssertionError',
});

/** The kind of an HTTP error status; undefined for a status that is not an error. */
export function kindOfStatus(status: number): FailureKind | undefined {
  if (status === 408 || status === 504) return 'timeout';
  if (status === 429 || (status >= 500 && status < 600)) return 'network';
  if (status === 401 || status === 402 || status === 403 || status === 407) return 'permissionDenied';
  if (status === 404 || status === 410) return 'notFound';
  return status >= 400 && status < 500 ? 'invalidData' : undefined;
}

function statedKind(error: ErrorRecord): FailureKind | undefined {
  const { classes, code, fields } = error;
  if (classes.includes('PipelineError') && isFailureKind(fields.kind)) return fields.kind;
  if (classes.includes('EngineError') && (code === 'damaged' || code === 'missing')) return 'damaged';
  const status = fields.status ?? fields.statusCode;
  return clientKind(error) ?? byCode.get(code ?? '') ?? (typeof status === 'number' ? kindOfStatus(status) : undefined);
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

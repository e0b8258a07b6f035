import { kindTable, type ErrorRecord, type FailureKind } from '@spillway/base';
import { read } from './read-thrown.ts';

/** The kind of an error from a well-known client, where its status or its code alone would mislead or say nothing. */
export function clientKind(error: ErrorRecord): FailureKind | undefined {
  return quotaKind(error) ?? modelKind(error) ?? axiosKind(error) ?? awsKind(error) ?? postgresKind(error);
}

const spentQuota = /^(?:insufficient_quota|billing_hard_limit_reached|storage_quota_exceeded)$|_spend_limit_reached$/;

/** A spent quota comes as a 429, like a rate limit, but waiting does not mend it. */
function quotaKind({ code, fields }: ErrorRecord): FailureKind | undefined {
  const answered = read(read(read(fields.response, 'data'), 'error'), 'code');
  return [code, answered].some((each) => typeof each === 'string' && spentQuota.test(each))
    ? 'permissionDenied'
    : undefined;
}

const byModelErrorType = kindTable({
  network: 'overloaded_error rate_limit_error api_error server_error',
  timeout: 'timeout_error',
  permissionDenied: 'authentication_error permission_error billing_error',
  notFound: 'not_found_error',
  invalidData: 'invalid_request_error',
});

/** OpenAI and Anthropic. An error in the middle of a stream has a type, and no status. */
function modelKind({ classes, fields }: ErrorRecord): FailureKind | undefined {
  if (!classes.includes('APIError')) return undefined;
  if (fields.status === undefined)
    return typeof fields.type === 'string' ? byModelErrorType.get(fields.type) : undefined;
  const isTimeout = fields.status === 408 || fields.status === 504;
  return !isTimeout && read(fields.headers, 'x-should-retry') === 'true' ? 'network' : undefined;
}

function axiosKind({ code, message, fields }: ErrorRecord): FailureKind | undefined {
  if (!fields.isAxiosError) return undefined;
  if (code === 'ECONNABORTED') return 'timeout';
  // An answer that was cut short has the same code as one that is too large.
  return code === 'ERR_BAD_RESPONSE' && message === 'stream has been aborted' ? 'network' : undefined;
}

/** AWS sends most of these with the status 400. */
const byAwsCode = kindTable({
  network: `BandwidthLimitExceeded EC2ThrottledException LimitExceededException PriorRequestNotComplete
    ProvisionedThroughputExceededException RequestLimitExceeded RequestThrottled RequestThrottledException SlowDown
    ThrottledException Throttling ThrottlingException TooManyRequestsException TransactionInProgressException
    TransactionConflictException`,
  timeout: 'RequestTimeout RequestTimeoutException',
  permissionDenied: `AccessDeniedException ExpiredToken ExpiredTokenException IncompleteSignatureException
    InvalidSignatureException MissingAuthenticationTokenException ServiceQuotaExceededException
    UnrecognizedClientException`,
  notFound: 'ResourceNotFoundException',
});

const passingCancellation = /^(?:None|TransactionConflict|ThrottlingError|ProvisionedThroughputExceeded)$/;

function awsKind({ code = '', fields }: ErrorRecord): FailureKind | undefined {
  if (!fields.$fault) return undefined;
  if (fields.$retryable || read(fields.$metadata, 'clockSkewCorrected')) return 'network';
  // DynamoDB gives a reason for each item of a cancelled transaction.
  const reasons = fields.CancellationReasons;
  if (Array.isArray(reasons) && reasons.every((reason) => passingCancellation.test(String(read(reason, 'Code'))))) {
    return 'network';
  }
  return byAwsCode.get(code);
}

/** Whole SQLSTATE codes, and the two characters of their classes. */
const bySqlState = kindTable({
  // Connections, deadlocks and serialization failures, too many connections, an object in use, shutdowns.
  network: '08 40 53 55006 57',
  // Of a statement, a lock, an idle session or a transaction.
  timeout: '57014 55P03 57P05 25P03 25P04',
  outOfMemory: '53200',
  // A full disk, and failed input or output.
  device: '53100 58',
  // Bad values, broken constraints and check options, values past a limit.
  invalidData: '22 23 44 54',
  // A refused login, a missing privilege, a read-only transaction.
  permissionDenied: '28 42501 25006',
  // No such database.
  notFound: '3D 57P04',
  // Wrong SQL, or wrong parameters. A missing table is here, so that `ignoreOn: ['notFound']` does not hide it.
  logic: '08P01 0A 21 25 26 3F 42',
});

/** pg gives these no code and no class, so they are known by their whole message. */
const byPgMessage = new Map<string, FailureKind>([
  ['Connection terminated unexpectedly', 'network'],
  ['Client has encountered a connection error and is not queryable', 'network'],
  ['Connection terminated due to connection timeout', 'timeout'],
  ['timeout exceeded when trying to connect', 'timeout'],
  ['timeout expired', 'timeout'],
  ['Query read timeout', 'timeout'],
  ['SASL: SCRAM-SERVER-FIRST-MESSAGE: client password must be a string', 'permissionDenied'],
  ['SASL: SCRAM-SERVER-FIRST-MESSAGE: client password must be a non-empty string', 'permissionDenied'],
]);

function postgresKind({ code, message, fields }: ErrorRecord): FailureKind | undefined {
  if (code === undefined) return byPgMessage.get(message);
  if (code.length !== 5 || typeof fields.severity !== 'string') return undefined;
  return bySqlState.get(code) ?? bySqlState.get(code.slice(0, 2));
}

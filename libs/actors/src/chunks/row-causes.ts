import type { Failure } from '@spillway/base';

/** The call was not made, or got no connection. */
const beforeAnyRow = new Set(['BREAKER_OPEN', 'ETIMEDOUT', 'ERR_SOCKET_CONNECTION_TIMEOUT', 'UND_ERR_CONNECT_TIMEOUT']);

/** Whether a row of a batch can have caused its failure. If not, each half of the batch would fail as well. */
export function mayBeDueToRow({ kind, code = '', retryAfterMs, fields }: Failure): boolean {
  if (kind === 'permissionDenied' || retryAfterMs !== undefined || beforeAnyRow.has(code)) return false;
  // A service that chokes on a row answers 500. The other failures of this kind say that it is down or busy.
  return kind !== 'network' || code === 'HTTP_500' || fields.status === 500;
}

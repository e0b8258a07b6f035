import { PipelineError, type FailureKind } from '@spillway/base';

/**
 * Replies of a server that may have been replaced in a failover. Redis gives them before it runs a command, and then
 * discards the whole transaction.
 */
const replaced = /^(READONLY|MASTERDOWN|NOREPLICAS|LOADING|MISCONF|OOM)\b/;

const refusals: [RegExp, FailureKind, string][] = [
  [
    /^NOPERM .*'(exists|type)' command/,
    'permissionDenied',
    "refused to check what a key holds. Add +exists and +type to the user's rights",
  ],
  [
    /^(NOAUTH|WRONGPASS|NOPERM|DENIED|ERR .*(AUTH|password))/,
    'permissionDenied',
    'refused access. Check the user and password in the URL, and their rights',
  ],
  [/^(LOADING|BUSY|TRYAGAIN|MASTERDOWN|CLUSTERDOWN|ERR max number)/, 'network', 'is not ready for lookups'],
  [
    /^(MOVED|ASK|CROSSSLOT)/,
    'logic',
    'is part of a Redis Cluster, which is not supported. Use a single server or a proxy',
  ],
  [/^WRONGTYPE/, 'invalidData', 'has a key that does not hold a list. Use another prefix'],
  [/^(READONLY|OOM|MISCONF|NOREPLICAS)/, 'network', 'takes no writes now'],
  [/^ERR DB index/, 'logic', 'has no such database. Correct the number in the URL'],
  [/^ERR\b/, 'unknown', 'refused the lookup'],
];

/** The server's reply, without the words that a transaction, or a script before Redis 7, puts in front of it. */
export function replyOf(error: unknown): string {
  return (error as Error).message.replace(/^(EXECABORT .*? because of: |ERR Error running script .*? -(?=[A-Z]))/, '');
}

/** Whether nothing was done, and a new connection may reach a server that would do it. */
export function mayBeReplaced(error: unknown): boolean {
  return replaced.test(replyOf(error));
}

/** The server's own text is left out, as is the cause: an "unknown command" reply repeats the arguments of AUTH. */
export function failureOf(server: string, error: unknown): PipelineError {
  if (error instanceof PipelineError) return error;
  const reply = replyOf(error);
  const refusal = refusals.find(([pattern]) => pattern.test(reply));
  if (refusal) {
    const word = reply.replace(/ .*/s, '');
    return new PipelineError(`${server} ${refusal[2]} (${word}).`, { kind: refusal[1], code: word });
  }
  const { code } = error as NodeJS.ErrnoException;
  return new PipelineError(`${server} cannot be reached: ${code ?? reply}.`, {
    kind: 'network',
    code: code ?? 'REDIS_UNAVAILABLE',
  });
}

export function keyReused(server: string): PipelineError {
  return new PipelineError(
    `${server}: putMany has appended other rows under this idempotencyKey, so these were not written. ` +
      'Give each call its own key, or set rowsMayChange if this repeats that call.',
    { kind: 'logic', code: 'IDEMPOTENCY_KEY_REUSED' },
  );
}

import { pathPattern, startSpan, type Report, type Span, type Task } from '@spillway/history';

export function startAttemptSpan({ runId, path, revision, attempt, trace }: Task, worker: string): Span {
  return startSpan(`attempt ${pathPattern(path)}`, trace, { runId, path, revision, attempt, worker });
}

/** An attempt at a chunk has failed if any of its last rows has. */
export function endAttemptSpan(span: Span, last: Report): void {
  const failure = last.type === 'failed' ? last.failure : last.type === 'rows' ? last.failed[0]?.failure : undefined;
  span.end(failure ? 'failed' : last.type === 'lost' ? 'crashed' : 'succeeded', failure);
}

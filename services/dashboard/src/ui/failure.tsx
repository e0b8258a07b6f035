import type { ReactNode } from 'react';
import type { ErrorRecord, Failure } from 'spillway';
import { json, moment } from '../format.ts';
import { Code } from './code.tsx';

const mostCauses = 5;

interface CauseProps {
  readonly of: { readonly kind?: string; readonly code?: string; readonly message: string };
}

/** A failure in one line. */
export function Cause({ of: { kind, code, message } }: CauseProps): ReactNode {
  return (
    <span className="cause">
      {kind && <span className="tag">{kind}</span>} {code && <span className="tag">{code}</span>} {message}
    </span>
  );
}

function traceOf({ stack, message, fields, cause }: ErrorRecord): string {
  const own = [stack ?? message, Object.keys(fields).length > 0 && json(fields)];
  return [...own, cause && `Caused by: ${traceOf(cause)}`].filter(Boolean).join('\n');
}

interface FailureDetailsProps {
  readonly failure: Failure;
  /** It has since been mended. */
  readonly isPast?: boolean;
}

export function FailureDetails({ failure, isPast }: FailureDetailsProps): ReactNode {
  const { path, origin, attempt, at, causes = [], primary } = failure;
  const others = [...(primary ? [primary] : []), ...causes.slice(0, mostCauses)];
  return (
    <div className="notice stack tight" data-tone={isPast ? 'idle' : 'bad'}>
      <Cause of={failure} />
      <p className="muted">
        <code>{path}</code>
        {origin && ` (${origin})`} · attempt {attempt} · {moment(at)}
      </p>
      {others.map((other, index) => (
        <p key={index}>
          <code>{other.path}</code> <Cause of={other} />
        </p>
      ))}
      <details>
        <summary>Stack and fields</summary>
        <Code label="Stack and fields" text={traceOf(failure)} />
      </details>
    </div>
  );
}

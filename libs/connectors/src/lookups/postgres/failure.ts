import { PipelineError, type FailureKind } from '@spillway/base';
import { classify, recordError, redacted } from '@spillway/failures';
import type { DatabaseError } from 'pg';

/** Something that the rows or the options ask for cannot be done. `failureOf` adds the place. */
export class Refusal extends Error {
  constructor(
    readonly kind: FailureKind,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function badValue(message: string): Refusal {
  return new Refusal('invalidData', 'INVALID_VALUE', message);
}

/** The SQL is the same for every batch, so these are no row's fault, and must not have a kind that `bisect` splits. */
const inPlaceOf: Partial<Record<FailureKind, FailureKind>> = {
  logic: 'definition',
  notFound: 'definition',
  device: 'network',
  outOfMemory: 'network',
};

function kindOf({ code = '', severity }: DatabaseError, usual: FailureKind): FailureKind {
  // A pooler reports all its own troubles as a fatal protocol violation.
  if (code === '08P01' && severity === 'FATAL') return 'network';
  // A trigger that raised an error, and two keys that became one when they were rounded.
  if (code.startsWith('P0') || code === '21000') return 'invalidData';
  // Such as a view that takes no writes.
  if (code === '55000') return 'definition';
  return inPlaceOf[usual] ?? usual;
}

const fixes: Readonly<Record<string, string>> = {
  '28P01': 'Check the user and password in the URL.',
  '3D000': 'Create it, or correct the URL.',
  '42P01': 'Create it, or correct its name, in which letter case counts.',
  '42P10': 'Give the columns of key a primary key or a unique index.',
  '428C9': 'Name the other columns in the option columns.',
  '53300': 'Lower maxConnections, or retry.',
};

/** The error to throw for anything that went wrong at `place`. It holds no credentials. */
export function failureOf(place: string, error: unknown): PipelineError {
  if (error instanceof PipelineError) return error;
  if (error instanceof Refusal)
    return new PipelineError(`${place}: ${error.message}`, { kind: error.kind, code: error.code });
  if (isFromServer(error)) return refusedBy(place, error, kindOf(error, classify(recordError(error, 0))));
  const { code, message } = error as NodeJS.ErrnoException;
  if (/^SASL|SSL|certificate/.test(message)) {
    return new PipelineError(
      `${place}: no login was possible: ${message}. Check the password and sslmode in the URL.`,
      {
        kind: 'permissionDenied',
        code: code ?? 'POSTGRES_LOGIN_FAILED',
      },
    );
  }
  return new PipelineError(`${place}: the server cannot be reached: ${code ?? message}.`, {
    kind: 'network',
    code: code ?? 'POSTGRES_UNAVAILABLE',
  });
}

function isFromServer(error: unknown): error is DatabaseError {
  return typeof (error as Partial<DatabaseError>).severity === 'string';
}

function refusedBy(place: string, error: DatabaseError, kind: FailureKind): PipelineError {
  const { code = '', detail } = error;
  const isLogin = code.startsWith('28');
  const reason = isLogin ? error.message.replace(/\b(user|role) ".*?"/, `$1 ${redacted}`) : error.message;
  const message = [`${place}: ${short(reason)} (${code}).`, detail && short(detail), fixes[code]]
    .filter(Boolean)
    .join(' ');
  return new PipelineError(message, { kind, code, ...(!isLogin && { cause: error }) });
}

/** The server quotes a bad value in full. */
function short(text: string): string {
  return text.length > 300 ? `${text.slice(0, 300).toWellFormed()}…` : text;
}

export const ordinaryKinds = [
  'network',
  'timeout',
  'outOfMemory',
  'invalidData',
  'notFound',
  'permissionDenied',
  'logic',
  'device',
  'unknown',
] as const;

export const fatalKinds = [
  'assertion',
  'definition',
  'schema',
  'cancelled',
  'deadline',
  'crashed',
  'damaged',
  'raised',
] as const;

export type FailureKind = (typeof ordinaryKinds)[number] | (typeof fatalKinds)[number];

/** What is kept of a thrown value. */
export interface ErrorRecord {
  readonly message: string;
  readonly code?: string;
  /** Class names up the prototype chain, the most specific first. */
  readonly classes: readonly string[];
  readonly stack?: string;
  /** The error's own fields, cut to a bounded size and without credentials. */
  readonly fields: Readonly<Record<string, unknown>>;
  readonly cause?: ErrorRecord;
}

/** A failure as plain data, the same in every process. */
export interface Failure extends ErrorRecord {
  readonly kind: FailureKind;
  readonly path: string;
  /** Where its node was written, such as `recommend.sql:12`, if the node says. */
  readonly origin?: string;
  readonly attempt: number;
  readonly worker: string;
  /** Epoch milliseconds. */
  readonly at: number;
  readonly retryable?: boolean;
  /** The least wait before a retry that the error asked for, and at most an hour. */
  readonly retryAfterMs?: number;
  /** Set on a timeout that the runtime imposed, as opposed to one that a handler threw. */
  readonly imposed?: boolean;
  /** Why the branches, partitions or keys failed, when too few of them succeeded. */
  readonly causes?: readonly Failure[];
  /** On the failure of a fallback: why the primary was given up. */
  readonly primary?: Failure;
}

export function isFailureKind(value: unknown): value is FailureKind {
  return ordinaryKinds.includes(value as never) || fatalKinds.includes(value as never);
}

export function isFatal(failure: Pick<Failure, 'kind'>): boolean {
  return fatalKinds.includes(failure.kind as never);
}

/** Whether the same call may well succeed later. */
export function isTransient({ kind, retryable }: Pick<Failure, 'kind' | 'retryable'>): boolean {
  if (kind === 'device' || kind === 'unknown') return retryable === true;
  return kind === 'network' || kind === 'timeout' || kind === 'outOfMemory';
}

/** A lookup of kinds by name, from each kind's names with white space between them. */
export function kindTable(kinds: Partial<Record<FailureKind, string>>): ReadonlyMap<string, FailureKind> {
  return new Map(
    Object.entries(kinds).flatMap(([kind, names]) => names.split(/\s+/).map((name) => [name, kind as FailureKind])),
  );
}

import type { Settings } from '@spillway/policy';
import { addTo, joinRanges, type Failure, type Ranges } from '@spillway/base';
import { makeFailure, type FailurePlace } from '@spillway/failures';
import { pathPattern, type LossRecord } from '@spillway/history';
import { Rows, type Value } from '@spillway/values';
import type { Shortfall } from '../rules/failure.ts';

export interface Loss extends LossRecord {
  /** Rows on their way to the `errors` of the capture around it. */
  readonly caught?: Rows | undefined;
}

export interface Succeeded {
  readonly type: 'succeeded';
  /** Undefined if it was skipped. */
  readonly value: Value | undefined;
  readonly losses: readonly Loss[];
}

export interface Failed {
  readonly type: 'failed';
  readonly failure: Failure;
  /** The letters whose replay would resume it. */
  readonly letters: Ranges;
  /** What the unit that failed was given, and in which round: for a capture. */
  readonly input: Value | undefined;
  readonly round: number | null;
  /** Set by a capture with `exitOnError`: nothing may absorb it. */
  readonly halts: boolean;
  /** On that capture's own outcome: its outputs. */
  readonly value?: Value | undefined;
  readonly losses: readonly Loss[];
}

/** A node that failed, or that was cancelled because one that it depends on did. */
export interface Lost {
  readonly type: 'lost';
  readonly cause: Failed;
  /** Set if a union takes the failure: the settings in force for the node that failed. */
  readonly absorbedUnder: Settings | undefined;
  readonly losses: readonly Loss[];
}

export type Outcome = Succeeded | Failed | Lost;

export const noLosses: readonly Loss[] = [];

/** The most losses or causes that are listed one by one. */
const mostListed = 100;

/** Sums the losses of like parts or rounds, once there are too many to list. */
export function condensed(losses: readonly Loss[]): readonly Loss[] {
  if (losses.length <= mostListed) return losses;
  const groups = new Map<string, Loss[]>();
  for (const loss of losses) {
    const key = `${loss.kind} ${pathPattern(loss.path)}`;
    addTo(groups, key, loss);
  }
  return [...groups.values()].map((group) => {
    const first = group[0] as Loss;
    if (group.length === 1) return first;
    const caught = group.flatMap((loss) => loss.caught ?? []);
    return {
      ...first,
      path: pathPattern(first.path),
      count: group.reduce((total, loss) => total + loss.count, 0),
      letters: joinRanges(group.map((loss) => loss.letters)),
      caught: caught.length > 0 ? Rows.concat(caught) : undefined,
    };
  });
}

/** The failure of a node with too few survivors. It has the kind of its causes, if they agree. */
export function tooFewSucceeded(
  { of, total, succeeded, needed }: Shortfall,
  causes: readonly Failure[],
  place: FailurePlace,
): Failure {
  const [first] = causes;
  const kind = first && causes.every((cause) => cause.kind === first.kind) ? first.kind : 'unknown';
  const told = causes.slice(0, 3).map((cause) => `${cause.path}: ${cause.message.slice(0, 200).replace(/\.$/, '')}`);
  const why = told.length > 0 ? ` ${told.join('; ')}${causes.length > told.length ? '; …' : ''}` : '';
  const message = `${succeeded} of ${total} ${of} succeeded, and minSuccess asks for ${needed}.${why}`;
  const listed = of === 'branches' ? causes : causes.slice(0, mostListed);
  return makeFailure({ kind, code: 'TOO_FEW_SUCCEEDED', message, causes: listed }, place);
}

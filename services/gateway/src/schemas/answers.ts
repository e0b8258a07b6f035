import { fatalKinds, ordinaryKinds } from '@spillway/base';
import { breakerStates, limitStates } from '@spillway/executor';
import type * as Api from 'spillway';
import * as v from 'valibot';
import { runStatuses } from '@spillway/history';
import { errorCodes } from '../errors/errors.ts';

const finalStatuses = ['succeeded', 'degraded', 'failed', 'cancelled'] as const;

const text = v.string();
const number = v.number();
const maybeText = v.optional(text);
const maybeNumber = v.optional(number);
const time = v.pipe(v.number(), v.description('Epoch milliseconds.'));
const leftOut = v.optional(v.pipe(v.number(), v.description('How many more there are. Absent if none.')));
const failureKind = v.picklist([...ordinaryKinds, ...fatalKinds]);

function list<Item extends v.GenericSchema>(item: Item): v.GenericSchema<unknown, readonly v.InferOutput<Item>[]> {
  return v.array(item);
}

export function listing(item: v.GenericSchema): v.GenericSchema {
  return v.object({ items: list(item) });
}

export function page(item: v.GenericSchema): v.GenericSchema {
  return v.object({ items: list(item), next: v.optional(v.pipe(text, v.description('Absent on the last page.'))) });
}

export const error = v.object({ error: v.object({ message: text, code: v.picklist(errorCodes) }) });

/** The schemas of a failure and of its causes, each with the fields of `more`. */
function failureSchemas(more: v.ObjectEntries): [v.GenericSchema<unknown, Api.Failure>, v.GenericSchema] {
  const errorFields = {
    message: text,
    code: maybeText,
    classes: list(text),
    ...more,
    fields: v.record(text, v.unknown()),
    cause: v.optional(v.lazy(() => errorRecord)),
  };
  const errorRecord: v.GenericSchema<unknown, Api.ErrorRecord> = v.object(errorFields);
  const failure: v.GenericSchema<unknown, Api.Failure> = v.object({
    ...errorFields,
    kind: failureKind,
    path: text,
    origin: maybeText,
    attempt: number,
    worker: text,
    at: time,
    retryable: v.optional(v.boolean()),
    retryAfterMs: maybeNumber,
    imposed: v.optional(v.boolean()),
    causes: v.optional(list(v.lazy(() => failure))),
    primary: v.optional(v.lazy(() => failure)),
  });

  return [failure, errorRecord];
}

const [failure, errorRecord] = failureSchemas({ stack: maybeText });
const [resultFailure, resultErrorRecord] = failureSchemas({});

export const outcome = v.object({
  id: text,
  status: v.picklist(finalStatuses),
  revision: number,
  value: v.optional(v.unknown()),
  losses: list(
    v.object({
      path: text,
      kind: text,
      count: number,
      failure: resultFailure,
      deadLetterIds: list(text),
      deadLetterIdsLeftOut: leftOut,
    }),
  ),
  lossesLeftOut: leftOut,
  failure: v.optional(
    v.pipe(resultFailure, v.description('It has no stack trace, and `[path]` for each path of a file.')),
  ),
  plan: v.optional(
    list(v.object({ path: text, action: v.picklist(['replay', 'run', 'rerun', 'update', 'skip', 'refuse']) })),
  ),
});

export const submitted = v.object({ id: text });
export const cancelled = v.object({ id: text, status: v.picklist(finalStatuses) });
export const standing = v.object({ id: text, status: v.picklist(runStatuses) });
export const partial = v.object({ ...standing.entries, revision: number, value: v.array(v.unknown()) });
export const discarded = v.object({ discarded: number });

export const replayed = v.object({
  items: list(outcome),
  counts: v.pipe(v.record(text, v.optional(number)), v.description('All the runs, by status.')),
  leftOut,
});

const actorFields = {
  path: text,
  kind: text,
  state: text,
  revision: number,
  attempt: maybeNumber,
  restarts: maybeNumber,
  worker: maybeText,
  startedAt: v.optional(time),
  endedAt: v.optional(time),
  rowsIn: maybeNumber,
  rowsOut: maybeNumber,
  cacheHits: maybeNumber,
  progress: v.optional(v.object({ done: number, total: number, lost: maybeNumber })),
  failure: v.optional(failure),
  timerAt: v.optional(time),
  waitingFor: maybeText,
  children: list(v.lazy(() => actorView)),
};

const actorView: v.GenericSchema = v.object(actorFields);

export const runSummary = v.object({
  id: text,
  pipeline: text,
  status: v.picklist(runStatuses),
  revision: number,
  submittedAt: time,
  startAt: v.optional(time),
  parkedUntil: v.optional(time),
  endedAt: v.optional(time),
  key: maybeText,
  parent: maybeText,
  openLetters: number,
});

const fault = v.object({ path: text, fail: maybeText, slowMs: v.optional(number), times: v.optional(number) });

export const runView = v.object({ ...actorFields, ...runSummary.entries, faults: v.optional(list(fault)) });

export const timeline = v.object({
  revisions: list(
    v.object({ revision: number, startedAt: time, endedAt: v.optional(time), status: text, letters: number }),
  ),
  events: list(
    v.object({
      path: text,
      state: text,
      at: time,
      revision: number,
      attempt: maybeNumber,
      worker: maybeText,
      failure: v.optional(failure),
    }),
  ),
  leftOut: number,
});

export const letter = v.object({
  id: text,
  runId: text,
  pipeline: text,
  path: text,
  state: v.picklist(['open', 'replayed', 'abandoned', 'discarded']),
  at: time,
  input: v.optional(v.unknown()),
  inputLeftOut: v.optional(v.pipe(v.boolean(), v.description('In a listing: get the letter itself for its input.'))),
  inputPreview: v.optional(v.pipe(text, v.description('How the JSON of an input that is left out begins.'))),
  failure,
  failures: list(failure),
  failuresLeftOut: leftOut,
});

export const letterGroup = v.object({
  pipeline: text,
  path: text,
  kind: failureKind,
  code: maybeText,
  message: text,
  example: text,
  count: number,
  runs: number,
});

export const worker = v.object({
  id: text,
  host: text,
  pid: number,
  version: maybeText,
  pipelines: list(text),
  pools: list(text),
  ownRunsOnly: v.optional(v.literal(true)),
  concurrency: number,
  startedAt: time,
});

export const lossTotal = v.object({
  pipeline: text,
  path: text,
  kind: text,
  count: number,
  runs: number,
  lastAt: time,
  message: text,
});

export const pipeline = v.object({
  name: text,
  nodes: list(
    v.object({
      key: text,
      name: text,
      kind: text,
      container: maybeText,
      side: maybeText,
      reads: list(text),
      callee: maybeText,
      pool: maybeText,
    }),
  ),
});

export const statechart = v.object({
  id: text,
  initial: text,
  states: list(v.object({ name: text, isFinal: v.boolean() })),
  transitions: list(v.object({ from: text, event: text, to: text })),
});

export const overview = v.object({
  stepMs: number,
  activity: list(
    v.object({
      at: time,
      succeeded: number,
      degraded: number,
      failed: number,
      cancelled: number,
      p50Ms: maybeNumber,
      p99Ms: maybeNumber,
    }),
  ),
  queued: list(v.object({ pipeline: text, batches: number })),
  pools: list(v.object({ pool: text, waiting: number, running: number })),
  openLetters: number,
  limits: list(
    v.object({
      key: text,
      perSecond: number,
      perMinute: maybeNumber,
      hasCost: v.optional(v.literal(true)),
      state: v.picklist(limitStates),
      pausedUntil: v.optional(time),
      waiting: number,
      calls: number,
      cost: maybeNumber,
    }),
  ),
  breakers: list(
    v.object({
      key: text,
      failures: number,
      resetMs: number,
      state: v.picklist(breakerStates),
      streak: number,
      probeAt: v.optional(time),
      waiting: number,
      refused: number,
    }),
  ),
  hedges: list(v.object({ path: text, calls: number, hedged: number, won: number })),
});

/** By their names in the OpenAPI document. */
export const named: Record<string, v.GenericSchema> = {
  ActorView: actorView,
  DeadLetter: letter,
  Error: error,
  ErrorRecord: errorRecord,
  Failure: failure,
  LetterGroup: letterGroup,
  LossTotal: lossTotal,
  Overview: overview,
  PipelineInfo: pipeline,
  ResultErrorRecord: resultErrorRecord,
  ResultFailure: resultFailure,
  RunOutcome: outcome,
  RunSummary: runSummary,
  RunView: runView,
  Statechart: statechart,
  Timeline: timeline,
  WorkerInfo: worker,
};

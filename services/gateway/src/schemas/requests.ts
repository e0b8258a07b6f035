import { fatalKinds, ordinaryKinds } from '@spillway/base';
import { readIso } from '@spillway/values';
import * as v from 'valibot';
import { runStatuses } from '@spillway/history';

/** Bounded, because a key comes back in every listing. */
const text = v.pipe(v.string(), v.nonEmpty(), v.maxLength(10_000, 'is over 10000 characters'));
const flag = v.optional(v.boolean());

function about<Schema extends v.GenericSchema>(schema: Schema, description: string): Schema {
  return v.pipe(schema as v.GenericSchema, v.description(description)) as unknown as Schema;
}

/** In a query, everything is text. */
function digits(least: number, greatest: number): v.GenericSchema<string, number> {
  const message = `must be a whole number from ${least} to ${greatest}`;
  return v.pipe(
    v.string(),
    v.digits(message),
    v.transform(Number),
    v.number(),
    v.integer(message),
    v.minValue(least, message),
    v.maxValue(greatest, message),
  );
}

const queryFlag = v.optional(
  v.pipe(
    v.picklist(['true', 'false']),
    v.transform((given) => given === 'true'),
    v.boolean(),
  ),
);

/** NaN if it is no time. */
function timeIn(given: string): number {
  return /^\d{1,15}$/.test(given) ? Number(given) : (readIso(given)?.getTime() ?? NaN);
}

const notAMoment = 'must be epoch milliseconds or an ISO 8601 date';
const moment = about(
  v.pipe(
    v.union([v.string(), v.number()], notAMoment),
    v.transform((given) => timeIn(`${given}`)),
    v.number(notAMoment),
  ),
  'Epoch milliseconds. An ISO 8601 date is taken too, in UTC unless it has an offset.',
);

/** Valibot leaves these out of a record, without a word. */
const droppedKeys = ['__proto__', 'prototype', 'constructor'];

const params = v.optional(
  v.pipe(
    v.unknown(),
    v.check((given) => !Array.isArray(given), 'must be an object, not an array'),
    v.check(
      (given) => !droppedKeys.some((key) => Object.hasOwn(Object(given) as object, key)),
      `cannot have one called ${droppedKeys.join(' or ')}`,
    ),
    v.record(
      v.string(),
      v.union(
        [v.string(), v.number(), v.boolean()],
        'must be text, a boolean, or a number that a double holds exactly',
      ),
    ),
  ),
);

const kind = v.picklist([...ordinaryKinds, ...fatalKinds]);
const time = v.pipe(v.number(), v.minValue(0), v.maxValue(Number.MAX_SAFE_INTEGER));
const fault = v.strictObject({
  path: about(text, 'A node, or one partition or round of it. It covers every handler at or under it.'),
  fail: v.optional(about(kind, 'The calls fail with this kind, and the handler is not called.')),
  slowMs: v.optional(about(time, 'The calls take this much longer.')),
  times: v.optional(about(v.pipe(v.number(), v.integer(), v.minValue(1)), 'Only this many attempts. Default: all.')),
});

const page = { limit: v.optional(digits(1, 1000)), cursor: v.optional(about(text, 'The `next` of the page before.')) };
const lossFilter = { pipeline: v.optional(text), since: v.optional(moment) };
const runFilter = { ...lossFilter, status: v.optional(v.picklist(runStatuses)) };
const letterFilter = {
  ...runFilter,
  run: v.optional(text),
  path: v.optional(about(text, 'This path and everything under it.')),
  kind: v.optional(kind),
  code: v.optional(text),
};

export const runsQuery = v.strictObject({ ...runFilter, ...page });
export const lettersQuery = v.strictObject({ ...letterFilter, ...page });
export const groupsQuery = v.strictObject(letterFilter);
export const lossesQuery = v.strictObject(lossFilter);
export const timelineQuery = v.strictObject({ path: v.optional(text), limit: v.optional(digits(1, 100_000)) });
export const overviewQuery = v.strictObject({ windowMs: v.optional(digits(1000, 86_400_000)) });
export const watchQuery = v.strictObject({ follow: about(queryFlag, 'Stay open, and report later revisions too.') });
export const resultQuery = v.strictObject({
  value: about(queryFlag, '`false` leaves out the value.'),
  partial: about(queryFlag, 'Do not wait: the value is the rows that are done so far.'),
});

export const runBody = v.strictObject({
  pipeline: text,
  input: v.optional(v.unknown()),
  params,
  key: v.optional(about(text, 'The same key gives the same run of this pipeline, while that run is retained.')),
  deadlineMs: v.optional(time),
  startAt: v.optional(moment),
  delayMs: v.optional(about(time, 'The run starts no earlier than this long from now. Give this or `startAt`.')),
  faults: v.optional(about(v.array(fault), 'What to rehearse. The server must be started with `--allow-rehearsal`.')),
  durable: about(flag, 'Default true. With `false` nothing is stored, and a caller that disconnects cancels the run.'),
  wait: about(flag, 'Default true. With `false` the answer is 202, once the run is stored.'),
});

const selection = {
  ids: v.optional(v.pipe(v.array(text), v.nonEmpty(), v.maxLength(10_000))),
  filter: v.optional(about(v.strictObject(letterFilter), 'The open letters that match. It cannot be empty.')),
  all: v.optional(about(v.literal(true), 'Every open letter.')),
};

export const discardBody = about(v.strictObject(selection), 'Give exactly one of `ids`, `filter` and `all`.');

export const replayBody = about(
  v.strictObject({
    ...selection,
    input: v.optional(about(v.unknown(), 'Replaces the input of the letter; there must be only one.')),
    params,
    version: v.optional(about(text, 'Replay on a worker with this label.')),
    rerunSteps: about(flag, 'Repeat steps that had succeeded, whose input changes, and that have no `onReplay`.'),
    freshKeys: about(flag, 'Give the handlers new idempotency keys.'),
    dryRun: about(flag, "Run nothing, and give each run's `plan`."),
  }),
  'Give exactly one of `ids`, `filter` and `all`.',
);

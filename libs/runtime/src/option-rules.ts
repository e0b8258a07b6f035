import { problemIn, rule, type Rules } from '@spillway/graph';
import { fatalKinds, ordinaryKinds, UsageError } from '@spillway/base';
import { isRow } from '@spillway/values';
import * as v from 'valibot';
import { runStatuses } from '@spillway/history';
import type { RunOptions } from './api.ts';

/** The end of the year 9999: any later, and a time cannot be written as a plain ISO 8601 date. */
const latestTime = 253_402_300_799_999;
export const delay: Rules[string] = [
  v.pipe(v.number(), v.minValue(0), v.maxValue(100 * 366 * 86_400_000)),
  'a number of milliseconds, from 0 to 100 years',
];
export const time: Rules[string] = [
  v.pipe(
    v.union([v.date(), v.number()]),
    v.check((time) => Math.abs(Number(time)) <= latestTime),
  ),
  'a Date, or epoch milliseconds, before the year 10000',
];

const signal = rule.instanceOf(AbortSignal, 'an AbortSignal');
export const failureKind = rule.oneOf(...ordinaryKinds, ...fatalKinds);
const result: Rules = { value: rule.flag };
const submit: Rules = {
  params: rule.params,
  key: rule.text,
  signal,
  deadlineMs: rule.time,
  startAt: time,
  delayMs: delay,
  faults: [v.array(v.unknown()), "a list, such as [{ path: 'rank', fail: 'network' }]"],
};
const page: Rules = { limit: rule.positive, cursor: rule.text };
const losses: Rules = { pipeline: rule.text, since: rule.moment };
const cache: Rules = { pipeline: rule.text, path: rule.text };
const runs: Rules = {
  ...losses,
  status: rule.oneOf(...runStatuses),
};
const letters: Rules = {
  ...runs,
  run: rule.text,
  path: rule.text,
  kind: failureKind,
  code: rule.text,
};

const rules = {
  openRuntime: {
    pipelines: rule.listOf(rule.anything),
    modules: rule.listOf(rule.text),
    dir: rule.text,
    sync: rule.flag,
    nats: rule.anything,
    jetstreamDomain: rule.text,
    namespace: rule.name,
    version: rule.name,
    concurrency: rule.positive,
    pools: rule.listOf(rule.name),
    placement: rule.oneOf('auto', 'remote'),
    ownRunsOnly: rule.flag,
    retention: rule.anything,
    maxBytes: rule.positive,
    replicas: rule.positive,
    leaseMs: rule.positive,
    drainMs: rule.time,
    onError: rule.callback,
    logger: rule.logger,
  },
  retention: { maxAgeMs: rule.time, maxRuns: rule.count },
  submit,
  run: { ...submit, ...result, durable: rule.flag },
  result: { ...result, signal },
  rows: { partial: rule.flag },
  explain: { params: rule.params, deadlineMs: rule.time, kind: failureKind, pipelines: rule.listOf(rule.anything) },
  watch: { signal, follow: rule.flag },
  runs: { ...runs, ...page },
  losses,
  timeline: { path: rule.text, limit: rule.positive },
  overview: { windowMs: rule.positive },
  metrics: { cluster: rule.flag },
  'cache.stats': cache,
  'cache.clear': cache,
  'deadLetters.list': { ...letters, ...page },
  deadLetters: letters,
  'deadLetters.replay': {
    ...result,
    input: rule.anything,
    edits: [
      v.custom((edits) => edits instanceof Map || isRow(edits)),
      "a Map or an object that has the new inputs under their letters' ids",
    ],
    params: rule.params,
    version: rule.name,
    rerunSteps: rule.flag,
    freshKeys: rule.flag,
    dryRun: rule.flag,
  },
} satisfies Record<string, Rules>;

export const runtimeRules = rules.openRuntime;

/** Throws a `UsageError` that names the call, the option and the fix. */
export function checkOptions(call: keyof typeof rules, options: unknown): void {
  const problem = options === undefined ? undefined : problemIn(options, rules[call]);
  if (problem) throw new UsageError(`${call}: ${problem}`);
}

/** Throws a `UsageError` for options of a run that do not go together. */
export function checkCombination(call: 'run' | 'submit', options: RunOptions): void {
  const problem = clashIn(options);
  if (problem) throw new UsageError(`${call}: ${problem}. Leave out one of them.`);
}

function clashIn({ durable, key, startAt, delayMs, faults }: RunOptions): string | undefined {
  if (startAt !== undefined && delayMs !== undefined) return 'startAt and delayMs both say when to start';
  if (durable === false && key !== undefined) return 'a key needs a stored run, and durable is false';
  if (durable === false && (startAt ?? delayMs) !== undefined)
    return 'a delay needs a stored run, and durable is false';
  if (key !== undefined && faults?.length)
    return 'a rehearsal cannot have a key, or a real run with that key would be given its result';
  return undefined;
}

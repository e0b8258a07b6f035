import { problemIn, rule, type Rules } from '@spillway/graph';
import { fatalKinds, ordinaryKinds, UsageError } from '@spillway/protocol';

const signal = rule.instanceOf(AbortSignal, 'an AbortSignal');
const result: Rules = { value: rule.flag };
const submit: Rules = { params: rule.params, key: rule.text, signal, deadlineMs: rule.time };
const page: Rules = { limit: rule.positive, cursor: rule.text };
const losses: Rules = { pipeline: rule.text, since: rule.moment };
const runs: Rules = {
  ...losses,
  status: rule.oneOf('pending', 'running', 'succeeded', 'degraded', 'failed', 'cancelled'),
};
const letters: Rules = {
  ...runs,
  run: rule.text,
  path: rule.text,
  kind: rule.oneOf(...ordinaryKinds, ...fatalKinds),
  code: rule.text,
};

const rules = {
  openRuntime: {
    pipelines: rule.listOf(rule.anything),
    modules: rule.listOf(rule.text),
    dir: rule.text,
    nats: rule.anything,
    namespace: rule.name,
    version: rule.name,
    concurrency: rule.positive,
    pools: rule.listOf(rule.name),
    placement: rule.oneOf('auto', 'remote'),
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
  result,
  watch: { signal, follow: rule.flag },
  runs: { ...runs, ...page },
  losses,
  timeline: { path: rule.text, limit: rule.positive },
  overview: { windowMs: rule.positive },
  metrics: { cluster: rule.flag },
  'deadLetters.list': { ...letters, ...page },
  deadLetters: letters,
  'deadLetters.replay': {
    ...result,
    input: rule.anything,
    params: rule.params,
    version: rule.name,
    rerunSteps: rule.flag,
    freshKeys: rule.flag,
    dryRun: rule.flag,
  },
} satisfies Record<string, Rules>;

/** Throws a `UsageError` that names the call, the option and the fix. */
export function checkOptions(call: keyof typeof rules, options: unknown): void {
  const problem = options === undefined ? undefined : problemIn(options, rules[call]);
  if (problem) throw new UsageError(`${call}: ${problem}`);
}

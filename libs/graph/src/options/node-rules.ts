import { isRow } from '@spillway/values';
import * as v from 'valibot';
import { cacheRule, noCache } from './cache.ts';
import { rule, type Rule, type Rules } from './option-rules.ts';
import { costlessLimitRule, rateLimitRule } from './rate-limit.ts';

const matchers = rule.listOf([v.union([v.function(), rule.text[0]]), 'an error class, a kind, a code or a predicate']);
const percentage = v.pipe(v.string(), v.regex(/^(100|\d{1,2}(\.\d+)?)%$/));
const minSuccess: Rule = [v.union([rule.count[0], percentage]), "a count, or a share such as '95%'"];

const node: Rules = {
  after: rule.anything,
  deadlineMs: rule.dynamic(rule.time),
  onFailure: rule.callback,
  origin: rule.text,
};

const handler: Rules = {
  ...node,
  onError: rule.oneOf('raise', 'ignore', 'log', 'retry', 'deadLetter'),
  ignoreOn: matchers,
  logOn: matchers,
  retryOn: matchers,
  maxRetries: rule.count,
  backoff: rule.oneOf('fixed', 'linear', 'exponential'),
  initialDelayMs: rule.dynamic(rule.time),
  maxDelayMs: rule.dynamic(rule.time),
  jitter: [v.pipe(v.number(), v.minValue(0), v.maxValue(1)), 'a number from 0 to 1'],
  timeoutMs: rule.dynamic(rule.time),
  logPath: rule.text,
  output: rule.schema,
  pool: rule.name,
  isolate: rule.flag,
  rateLimit: rateLimitRule,
  breaker: [
    v.strictObject({
      key: rule.name[0],
      failures: rule.positive[0],
      resetMs: rule.positive[0],
      giveUpAfterMs: v.optional(rule.time[0]),
    }),
    '{ key, failures, resetMs }: a name, and two whole numbers of 1 or more; it may also have giveUpAfterMs, of 0 or more',
  ],
  hedgeAfterMs: rule.dynamic(rule.time),
  cache: cacheRule,
};

/** A stream cannot cross to a thread in one call, nor be read twice at once. */
const streaming: Rules = {
  isolate: [
    v.literal(false),
    'false, since a source or a reduce cannot be isolated, and move the work to a step or a map',
  ],
  hedgeAfterMs: [v.never(), 'nothing, since a source or a reduce cannot be hedged'],
  cache: noCache('a source or a reduce cannot be cached, and move the work to a step or a map'),
};
const partial: Rules = { ignoreFailures: rule.flag, minSuccess };
const onReplay = rule.oneOf('rerun', 'skip');
const columns: Rule = [
  v.custom((given) => isRow(given) && Object.values(given).every((type) => typeof type === 'string')),
  "an object of names and types, such as { price: 'decimal(10,2)' }",
];
const parts: Rules = {
  ...partial,
  size: rule.dynamic(rule.whole),
  by: rule.text,
  concurrency: rule.dynamic(rule.positive),
  ignoreTimeouts: rule.flag,
};
const rowWise: Rules = { ...handler, on: rule.text, concurrency: rule.dynamic(rule.positive), minSuccess };
const rows: Rules = { ...rowWise, columns, as: rule.text };
const eachRow: Rules = { by: rule.text, chunkSize: rule.dynamic(rule.positive) };
const eachBatch: Rules = { by: rule.text, batchSize: rule.dynamic(rule.positive), bisect: rule.flag };
const join: Rules = { ...rows, ...partial, type: rule.oneOf('inner', 'left') };

/** The options of each way to add a node. Every node takes those of `node`, and every node with a handler those of `handler`. */
export const nodeRules = {
  node,
  handler,
  step: { ...handler, columns, onReplay },
  source: { ...handler, ...streaming, columns, onReplay },
  reduce: { ...handler, ...streaming, rateLimit: costlessLimitRule },
  union: { ...node, ...partial, order: rule.oneOf('interleave', 'concat'), merge: rule.callback },
  merge: { ...handler, ...partial, merge: rule.callback },
  partition: { ...handler, ...parts, columns },
  partitionByPipeline: { ...node, ...parts, pipeline: rule.dynamic(rule.name) },
  map: { ...rows, ...eachRow },
  mapBatches: { ...rows, ...eachBatch },
  filter: { ...rowWise, ...eachRow },
  flatMap: { ...rows, ...eachRow },
  sink: { ...rowWise, ...eachBatch, cache: noCache('a sink with a cache would leave rows unwritten') },
  join: { ...join, many: rule.flag, batchSize: rule.dynamic(rule.positive) },
  vectorJoin: { ...join, k: rule.dynamic(rule.positive) },
  timein: {
    ...node,
    ms: rule.dynamic([v.number(), 'a number of milliseconds, or 0 for no limit']),
    reserveMs: rule.dynamic(rule.time),
  },
  call: { ...node, pipeline: rule.dynamic(rule.name), async: rule.flag, onReplay },
  loop: { ...node, times: rule.dynamic(rule.whole) },
  capture: { ...node, exitOnError: rule.flag },
} as const satisfies Record<string, Rules>;

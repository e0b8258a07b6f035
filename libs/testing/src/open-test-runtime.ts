import { problemIn, rule, type Rules } from '@spillway/graph';
import { checkOptions, runtimeRules, time } from '@spillway/runtime';
import { loadPipelines, UsageError } from 'spillway';
import * as v from 'valibot';
import type { TestRuntime, TestRuntimeOptions } from './api.ts';
import { VirtualClient } from './virtual-client.ts';

const { pipelines, modules, concurrency, retention, onError, logger } = runtimeRules;
const rules: Rules = {
  ...{ pipelines, modules, concurrency, retention, onError, logger },
  handlers: [v.record(v.string(), v.unknown()), 'an object of handlers by path'],
  now: time,
  seed: rule.whole,
  patienceMs: rule.time,
};

/**
 * Opens the real runtime on an empty store in memory, with a virtual clock. It writes nothing to disk, and keeps no process
 * alive. Rejects with a `UsageError` or a `DefinitionError` that says what to put right.
 */
export async function openTestRuntime(options: TestRuntimeOptions): Promise<TestRuntime> {
  const problem = problemIn(options, rules);
  if (problem) throw new UsageError(`openTestRuntime: ${problem}`);
  checkOptions('retention', options.retention);
  const all = [...(options.pipelines ?? []), ...(await loadPipelines(options.modules ?? []))];
  if (all.length === 0) throw new UsageError('openTestRuntime: there is nothing to run. Set pipelines or modules.');
  return VirtualClient.open(all, options);
}

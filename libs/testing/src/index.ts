export type { LogLine, Replacement, TestRuntime, TestRuntimeOptions } from './api.ts';
export { openTestRuntime } from './open-test-runtime.ts';

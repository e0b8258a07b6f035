import { openTestRuntime, type TestRuntime, type TestRuntimeOptions } from 'spillway/testing';
import { onTestFinished } from 'vitest';

/** A test runtime that is closed when the test ends. */
export async function open(options: TestRuntimeOptions): Promise<TestRuntime> {
  const runtime = await openTestRuntime(options);
  onTestFinished(() => runtime.close());
  return runtime;
}

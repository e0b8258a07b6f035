import { openRuntime, type Runtime, type RuntimeOptions } from 'spillway';
import { onTestFinished } from 'vitest';
import { quiet } from '../contract/contract-kit.ts';

/** A runtime in this process, which is closed without draining when the test ends. */
export async function runtimeOn(nats: RuntimeOptions['nats'], options: RuntimeOptions = {}): Promise<Runtime> {
  const runtime = await openRuntime({ nats, logger: quiet, drainMs: 0, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

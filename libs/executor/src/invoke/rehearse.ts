import { PipelineError } from '@spillway/base';
import type { Fault } from '@spillway/history';
import type { CallContext } from './call-context.ts';
import type { Job } from './job.ts';

export const rehearsedCode = 'REHEARSED';

/** What the job's run rehearses for a call on this attempt, all in one; undefined if nothing. */
export function faultFor({ task }: Job, attempt: number): Pick<Fault, 'fail' | 'slowMs'> | undefined {
  const due = task.faults?.filter(({ times = Infinity }) => attempt <= times);
  if (!due?.length) return undefined;
  return { fail: due.find(({ fail }) => fail)?.fail, slowMs: Math.max(...due.map(({ slowMs = 0 }) => slowMs)) };
}

/** Makes the call late, or fails in its place. */
export async function rehearse(
  { node, tools: { clock } }: Job,
  { signal }: CallContext,
  { fail, slowMs }: Pick<Fault, 'fail' | 'slowMs'>,
  call: () => unknown,
): Promise<unknown> {
  // A permit is for now, so under a rate limit it is the answer that comes late.
  const early =
    node.options.rateLimit && !fail ? Promise.allSettled([new Promise((resolve) => resolve(call()))]) : undefined;
  if (slowMs) {
    await new Promise<void>((resolve) => {
      const cancel = clock.at(clock.now() + slowMs, resolve);
      signal.addEventListener('abort', () => {
        cancel();
        resolve();
      });
    });
    signal.throwIfAborted();
  }
  if (fail)
    throw new PipelineError(`This run rehearses a failure of the kind ${fail} here.`, {
      kind: fail,
      code: rehearsedCode,
    });
  if (!early) return call();
  const [outcome] = await early;
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

import type { FinalStatus } from 'spillway';

export const exitStatus = {
  succeeded: 0,
  failed: 1,
  usage: 2,
  degraded: 3,
  interrupted: 130,
  terminated: 143,
} as const;

/** The user pressed Ctrl-C, or the process was sent SIGTERM. */
export class Interrupted extends Error {
  override readonly name = 'Interrupted';

  constructor(readonly signal: NodeJS.Signals = 'SIGINT') {
    super();
  }
}

/** The status of the worst of `runs`. */
export function statusOf(runs: readonly { readonly status: FinalStatus }[], allowDegraded = false): number {
  if (runs.some(({ status }) => status === 'failed' || status === 'cancelled')) return exitStatus.failed;
  if (!allowDegraded && runs.some(({ status }) => status === 'degraded')) return exitStatus.degraded;
  return exitStatus.succeeded;
}

/** What to say of an error, and how to exit. Only one that nobody foresaw keeps its stack. */
export function explain(error: unknown): { message: string; status: number } {
  const { name, message = String(error), stack } = Object(error) as Partial<Error>;
  // By name: a user's module may have its own copy of this package.
  switch (name) {
    case 'Interrupted':
      return {
        message,
        status: exitStatus[(error as Interrupted).signal === 'SIGTERM' ? 'terminated' : 'interrupted'],
      };
    case 'UsageError':
    case 'DefinitionError':
      return { message, status: exitStatus.usage };
    case 'PipelineError':
    case 'EngineError':
    case 'FormatError':
    case 'RunError':
      return { message, status: exitStatus.failed };
    default:
      return { message: stack ?? message, status: exitStatus.failed };
  }
}

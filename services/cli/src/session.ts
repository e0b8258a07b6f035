import assert from 'node:assert';
import { resolve } from 'node:path';
import { UsageError } from '@spillway/base';
import { openRuntime, type Page, type Pipeline, type Runtime } from 'spillway';
import { Client, type Jobs } from '@spillway/runtime';
import { connectionOf, type GlobalOptions } from './connection.ts';
import { logStrayErrors } from './stray-errors.ts';
import { readableLogger } from './terminal/logger.ts';
import { note } from './terminal/streams.ts';
import { stopSignal } from './stop-signal.ts';

/** What a command works with. */
export interface Session {
  readonly runtime: Runtime;
  readonly jobs: Jobs;
  /** Aborted by Ctrl-C or SIGTERM, with an `Interrupted`. */
  readonly signal: AbortSignal;
  /** Says how many log lines were held back, so that what is printed next comes last. */
  readonly flushLogs: () => void;
  /** Waited for after the runtime has closed, which stops them, so that each removes its draft before the process exits. */
  readonly writes: Promise<unknown>[];
}

export interface SessionOptions extends GlobalOptions {
  readonly pipelines?: readonly Pipeline[];
  /** Make the store if there is none. */
  readonly create?: boolean;
}

/**
 * Opens a runtime for `work` and closes it afterwards. It works on no runs but those that `work` asks for, and their children.
 * After Ctrl-C, `work` is expected to stop: see `untilAborted`. A second Ctrl-C exits at once.
 */
export async function withSession<T>(options: SessionOptions, work: (session: Session) => Promise<T>): Promise<T> {
  const { pipelines, create, verbose } = options;
  const absent = !create && (await whyNoStore(options));
  if (absent) throw new UsageError(absent);
  const logger = readableLogger(note, verbose);
  if (pipelines?.length) logStrayErrors(logger);
  const runtime = await openRuntime({ ...(await connectionOf(options)), pipelines, logger, ownRunsOnly: true });
  const signal = stopSignal();
  const writes: Promise<unknown>[] = [];
  try {
    assert(runtime instanceof Client);
    return await work({ runtime, jobs: runtime.jobs, signal, writes, flushLogs: () => logger.flush() });
  } finally {
    const notice = setTimeout(
      () => signal.aborted && note('Waiting for the calls under way. Another Ctrl-C quits at once.'),
      2000,
    );
    await runtime.close().finally(() => clearTimeout(notice));
    await Promise.all(writes);
    logger.flush();
  }
}

/** As `withSession`, for work that Ctrl-C may simply walk away from. */
export function withRuntime<T>(options: SessionOptions, work: (runtime: Runtime) => Promise<T>): Promise<T> {
  return withSession(options, ({ runtime, signal }) => untilAborted(work(runtime), signal));
}

/** A listing, which is empty where there is no store. */
export async function readPage<T>(
  options: GlobalOptions,
  read: (runtime: Runtime) => Promise<Page<T> | T[]>,
): Promise<Page<T>> {
  const absent = await whyNoStore(options);
  if (absent) note(absent);
  const found = absent ? [] : await withRuntime(options, read);
  return Array.isArray(found) ? { items: found } : found;
}

/** Rejects with the signal's reason if it aborts first. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

export async function whyNoStore(options: GlobalOptions): Promise<string | undefined> {
  const { dir, namespace } = await connectionOf(options);
  if (dir === undefined || (await import('@spillway/embedded')).hasStore(dir, namespace)) return undefined;
  const store = namespace ? `store of the namespace ${namespace}` : 'store';
  return `There is no ${store} in ${resolve(dir)}. Choose another with --dir, or a cluster with --nats.`;
}

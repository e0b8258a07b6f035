import { randomBytes } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import {
  openRuntime,
  RunError,
  type DeadLetter,
  type Logger,
  type Pipeline,
  type RunInput,
  type RunOptions,
  type RunResult,
  type Runtime,
  type RuntimeOptions,
} from 'spillway';
import { afterAll, beforeAll, describe, test, type TestAPI } from 'vitest';
import { startNats } from './nats-server.ts';

export const engines = ['embedded', 'nats'] as const;
export type EngineName = (typeof engines)[number];

export interface LogLine {
  readonly level: keyof Logger;
  readonly fields: Record<string, unknown>;
  readonly message: string;
}

/** One empty store, and every runtime that a test opens on it. */
export class Site {
  /** A temporary directory for the test's own files. */
  readonly dir = mkdtempSync(join(tmpdir(), 'spillway-test-'));
  /** What all of its runtimes have logged. */
  readonly logs: LogLine[] = [];
  private readonly store: RuntimeOptions;
  private readonly runtimes: Runtime[] = [];

  /** With no server, the store is embedded. */
  constructor(natsUrl?: string) {
    this.store = natsUrl
      ? { nats: natsUrl, namespace: `t${randomBytes(6).toString('hex')}`, placement: 'remote' }
      : { dir: join(this.dir, 'store') };
  }

  /** Opens a runtime that runs `pipelines`. It hardly drains, so that a handler left hanging does not hold up `close`. */
  worker(pipelines: readonly Pipeline[], options?: RuntimeOptions): Promise<Runtime> {
    return this.open({ pipelines, drainMs: 20, ...options });
  }

  /** Opens a runtime that only submits and inspects, as another process would. */
  client(): Promise<Runtime> {
    return this.open({});
  }

  /** Who starts a run with `durable: false`: a client, or `worker` itself where messages stay in one process. */
  async onlineCaller(worker: Runtime): Promise<Runtime> {
    return this.store.nats ? this.client() : worker;
  }

  async open(options: RuntimeOptions): Promise<Runtime> {
    const keep =
      (level: keyof Logger): Logger['info'] =>
      (fields, message) =>
        this.logs.push({ level, fields, message });
    const logger = { debug: keep('debug'), info: keep('info'), warn: keep('warn'), error: keep('error') };
    const runtime = await openRuntime({ ...this.store, logger, ...options });
    this.runtimes.push(runtime);
    return runtime;
  }

  /** Runs `pipeline` on a worker of its own. */
  async run<I, O>(pipeline: Pipeline<I, O>, input: RunInput<NoInfer<I>>, options?: RunOptions): Promise<RunResult<O>> {
    return (await this.worker([pipeline])).run(pipeline, input, options);
  }

  /** As `run`, for a run that must fail. */
  fail<I>(pipeline: Pipeline<I>, input: RunInput<NoInfer<I>>, options?: RunOptions): Promise<RunError> {
    return runError(this.run(pipeline, input, options));
  }

  /** The open dead letters, by path and then by input. */
  async letters(): Promise<DeadLetter[]> {
    const reader = this.runtimes.at(-1) ?? (await this.client());
    const { items } = await reader.deadLetters.list({ limit: 1000 });
    const place = ({ path, input }: DeadLetter): string => `${path} ${JSON.stringify(input)}`;
    return items.toSorted((a, b) => place(a).localeCompare(place(b), 'en', { numeric: true }));
  }

  /** Each line of that level, with its fields, as text. */
  logged(level: keyof Logger): string[] {
    const lines = this.logs.filter((line) => line.level === level);
    return lines.map(({ message, fields }) => `${message} ${inspect(fields, { depth: 4, breakLength: Infinity })}`);
  }

  async close(): Promise<void> {
    try {
      await Promise.all(this.runtimes.splice(0).map((runtime) => runtime.close()));
    } finally {
      await rm(this.dir, { recursive: true, force: true });
    }
  }
}

/** Call it inside a `describe`. It gives a function that makes an empty site, which the caller closes. */
export function useEngine(engine: EngineName): () => Site {
  if (engine === 'embedded') return () => new Site();
  let server: Awaited<ReturnType<typeof startNats>> | undefined;
  beforeAll(async () => {
    server = await startNats();
  });
  afterAll(() => server?.stop());
  return () => new Site(server?.url);
}

/** Defines the same tests for each engine. Each test gets an empty `site`, which is closed after it. */
export function onBothEngines(title: string, define: (it: TestAPI<{ site: Site }>) => void): void {
  for (const engine of engines) {
    describe(`${title} (${engine})`, () => {
      const newSite = useEngine(engine);
      define(test.extend<{ site: Site }>({
        site: async ({ onTestFinished }, use) => {
          const site = newSite();
          onTestFinished(() => site.close());
          await use(site);
        },
      }));
    });
  }
}

/** The error of a run that must fail or be cancelled. */
export async function runError(run: Promise<RunResult>): Promise<RunError> {
  const { status } = await run.catch((error: unknown) => {
    if (error instanceof RunError) return { status: error };
    throw error;
  });
  if (status instanceof RunError) return status;
  throw new Error(`The run should have failed, but it ended as ${status}.`);
}

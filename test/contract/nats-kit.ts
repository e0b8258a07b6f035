import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { openNatsEngine, type NatsEngineOptions, type NatsOptions } from '@spillway/nats';
import { UsageError } from '@spillway/base';
import { isEngineError, type Engine } from '@spillway/engine';
import { buildSync } from 'esbuild';
import { afterAll, expect, onTestFinished } from 'vitest';
import { startNats, type NatsServer, type NatsServerOptions } from '../support/nats-server.ts';
import { eventually, LEASE_MS, quiet } from './contract-kit.ts';
import type { HolderOptions } from './nats-holder.ts';

export async function serverForTest(options?: NatsServerOptions): Promise<NatsServer> {
  const server = await startNats(options);
  onTestFinished(() => server.stop());
  return server;
}

export async function engineForTest(
  connection: string | NatsOptions,
  options: Partial<NatsEngineOptions> = {},
): Promise<Engine> {
  const engine = await openNatsEngine({ connection, leaseMs: LEASE_MS, logger: quiet, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

/** Repeats a call for as long as it rejects with `unavailable`, as the runtime does. Any other failure is final. */
export async function onceAvailable<Result>(call: () => Promise<Result>): Promise<Result> {
  const outcome = await eventually(async () => {
    const attempt = call();
    await attempt.catch((error: unknown) => {
      if (isEngineError(error, 'unavailable')) throw error;
    });
    return { attempt };
  }, 40_000);
  return outcome.attempt;
}

export interface Holder {
  readonly process: ChildProcess;
  readonly lines: string[];
  readonly exited: Promise<unknown[]>;
  says(line: string): Promise<void>;
  unblock(): void;
}

/** Returns a function that starts `nats-holder.ts`, bundled as the package is, and minified for good measure. */
export function useHolders(): (options: Omit<HolderOptions, 'leaseMs'>) => Holder {
  const cache = fileURLToPath(new URL('../../.cache', import.meta.url));
  mkdirSync(cache, { recursive: true });
  const directory = mkdtempSync(join(cache, 'nats-holder-'));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  const outfile = join(directory, 'holder.mjs');
  const entryPoints = [fileURLToPath(new URL('nats-holder.ts', import.meta.url))];
  const tsconfig = fileURLToPath(new URL('../../tsconfig.base.json', import.meta.url));
  buildSync({
    entryPoints,
    outfile,
    tsconfig,
    bundle: true,
    format: 'esm',
    packages: 'external',
    platform: 'node',
    minify: true,
  });

  return (options) => {
    const argument = JSON.stringify({ ...options, leaseMs: LEASE_MS });
    const child = spawn(process.execPath, [outfile, argument], { stdio: ['pipe', 'pipe', 'inherit'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const lines: string[] = [];
    createInterface(child.stdout).on('line', (line) => lines.push(line));
    return {
      process: child,
      lines,
      exited: once(child, 'close'),
      says: (line) => eventually(() => expect(lines).toContain(line)),
      unblock: () => void child.stdin.write('.'),
    };
  };
}

/** The message of the `UsageError` with which opening fails. Nothing in the error may hold the word "secret". */
export async function refusalOf(
  connection: string | NatsOptions,
  options: Partial<NatsEngineOptions> = {},
): Promise<string> {
  const outcome: unknown = await engineForTest(connection, options).catch((error: unknown) => error);
  expect(outcome).toBeInstanceOf(UsageError);
  expect(inspect(outcome, { depth: 5 })).not.toMatch('secret');
  return (outcome as UsageError).message;
}

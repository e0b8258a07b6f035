import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, vi } from 'vitest';
import { startNats, type NatsServer } from '../support/nats-server.ts';
import { startProcess, type Ended, type Started } from '../support/processes.ts';

export type { Ended, Started };

// A test starts up to ten processes, one after another, on a machine that may be busy.
vi.setConfig({ testTimeout: 90_000 });

export const root = resolve(import.meta.dirname, '../..');
export const cli = join(root, 'dist/cli.js');

export const fixture = (name: string): string => join(import.meta.dirname, 'fixtures', name);

/** Retries `check` until it passes. The limit only makes a hang fail with the check's own message. */
export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 25_000, interval: 25 });
}

export function runIdIn({ stderr }: { stderr: string }): string {
  return /^Run (\S+)/m.exec(stderr)?.[1] ?? expect.fail(`No run is named in: ${stderr}`);
}

export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    // An orphan stays a zombie where nothing reaps it, as in a container.
    return !existsSync('/proc') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** An empty directory in which to type commands. It and its processes go when the test ends. */
export class Shell {
  readonly dir = mkdtempSync(join(tmpdir(), 'spillway-cli-'));
  private readonly started: Started[] = [];

  constructor(readonly env: Readonly<Record<string, string>> = {}) {
    onTestFinished(async () => {
      for (const { child } of this.started) child.kill('SIGKILL');
      await Promise.all(this.started.map(({ ended }) => ended));
      rmSync(this.dir, { recursive: true, force: true });
    });
  }

  spawn(program: string, args: readonly string[]): Started {
    const started = startProcess(program, args, { cwd: this.dir, env: { XDG_STATE_HOME: this.dir, ...this.env } });
    this.started.push(started);
    return started;
  }

  start(...args: string[]): Started {
    return this.spawn(process.execPath, [cli, ...args]);
  }

  run(...args: string[]): Promise<Ended> {
    return this.start(...args).ended;
  }

  async json<T = unknown>(...args: string[]): Promise<T> {
    const { stdout, stderr } = await this.run(...args, '--json');
    return JSON.parse(stdout || expect.fail(stderr)) as T;
  }

  /** Runs a line as a user would paste it. */
  paste(line: string): Promise<Ended> {
    return this.spawn('sh', ['-c', `spillway() { "${process.execPath}" "${cli}" "$@"; }; ${line}`]).ended;
  }

  async worker(...args: string[]): Promise<Started> {
    const worker = this.start('worker', ...args);
    await worker.printed(/Worker ready/);
    return worker;
  }

  write(name: string, content: unknown = ''): string {
    writeFileSync(join(this.dir, name), typeof content === 'string' ? content : JSON.stringify(content));
    return name;
  }

  read(name: string): string {
    return readFileSync(join(this.dir, name), 'utf8');
  }

  has(name: string): boolean {
    return existsSync(join(this.dir, name));
  }
}

/** As `npm init` and `npm install` leave it, with nothing installed but Spillway. */
export function projectShell(env?: Record<string, string>): Shell {
  const shell = new Shell(env);
  shell.write('package.json', { type: 'commonjs' });
  mkdirSync(join(shell.dir, 'node_modules'));
  symlinkSync(root, join(shell.dir, 'node_modules/spillway'), 'junction');
  return shell;
}

/** Starts a server for the enclosing suite, and returns how to get a shell with a namespace of its own there. */
export function natsShells(): () => Shell {
  let server: NatsServer;
  beforeAll(async () => void (server = await startNats()));
  afterAll(() => server.stop());
  return () => new Shell({ SPILLWAY_NATS: server.url, SPILLWAY_NAMESPACE: randomUUID().slice(0, 8) });
}

export function onBothEngines(title: string, define: (newShell: () => Shell) => void): void {
  describe(`${title}, embedded`, () => define(() => new Shell()));
  describe(`${title}, on NATS`, () => define(natsShells()));
}

/** One line on stderr, and so no stack trace; nothing on stdout; status 2. */
export function expectRefusal({ status, stdout, stderr }: Ended, message: RegExp): void {
  expect(stderr).toMatch(message);
  expect({ status, stdout, lines: stderr.trimEnd().split('\n').length }).toEqual({ status: 2, stdout: '', lines: 1 });
}

import { spawn, type ChildProcess, type Serializable } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface SubprocessOptions {
  /** A command that runs the rest of its arguments. */
  readonly wrapper?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

/** A Node process that answers messages. It logs as it would in service, to a file that is shown if it fails. */
export class Subprocess {
  readonly process: ChildProcess;
  /** Resolves with the error to throw if the exit was not expected. */
  readonly exited: Promise<Error>;

  constructor(file: string, orders: object, { wrapper = [], env }: SubprocessOptions = {}) {
    const dir = mkdtempSync(join(tmpdir(), 'spillway-bench-'));
    const logFile = join(dir, 'log');
    const log = openSync(logFile, 'a');
    const node = [process.execPath, ...(process.env.BENCH_NODE_OPTIONS?.split(' ') ?? [])];
    const [program = '', ...args] = [...wrapper, ...node, file, JSON.stringify(orders)];
    this.process = spawn(program, args, {
      stdio: ['ignore', log, log, 'ipc'],
      env: { ...process.env, ...env, TMPDIR: dir },
    });
    closeSync(log);
    this.exited = new Promise((resolve) => {
      this.process.once('exit', (code, signal) => {
        const tail = code ? readFileSync(logFile).subarray(-4000).toString() : '';
        rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
        resolve(new Error(`${file} exited with ${code ?? signal}.\n${tail}`));
      });
    });
  }

  /** Its next message. Rejects if it exits first. */
  answer<T>(): Promise<T> {
    return new Promise((resolve, reject) => {
      this.process.once('message', (message) => resolve(message as T));
      void this.exited.then(reject);
    });
  }

  ask<T>(message: Serializable): Promise<T> {
    this.process.send(message, () => undefined);
    return this.answer();
  }

  /** Closes the channel, which tells it to leave, and waits until it has. */
  async release(): Promise<void> {
    if (this.process.connected) this.process.disconnect();
    await this.exited;
  }
}

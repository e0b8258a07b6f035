import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Ended {
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Started {
  readonly child: ChildProcessWithoutNullStreams;
  /** What it has printed so far. */
  readonly output: { stdout: string; stderr: string };
  readonly ended: Promise<Ended>;
  /** Resolves with the first group of `pattern`, or else all of it, once either stream has printed that. */
  printed(pattern: RegExp, withinMs?: number): Promise<string>;
}

export interface StartOptions {
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
}

/** Starts a program without this process's own settings for Spillway and for loading TypeScript. */
export function startProcess(program: string, args: readonly string[], { cwd, env }: StartOptions = {}): Started {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(SPILLWAY|JITI)_/.test(name));
  const child = spawn(program, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  const output = { stdout: '', stderr: '' };
  let hasEnded = false;
  child.stdin.on('error', () => {});
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
  const ended = new Promise<Ended>((resolve, reject) => {
    child.on('error', reject).on('close', (status) => {
      hasEnded = true;
      resolve({ status, ...output });
    });
  });
  async function printed(pattern: RegExp, withinMs = 25_000): Promise<string> {
    for (const deadline = Date.now() + withinMs; ; await sleep(25)) {
      const text = `${output.stdout}\n${output.stderr}`;
      const match = pattern.exec(text);
      if (match) return match[1] ?? match[0];
      if (hasEnded || Date.now() > deadline) throw new Error(`${String(pattern)} is not in:\n${text.slice(-4000)}`);
    }
  }
  return { child, output, ended, printed };
}

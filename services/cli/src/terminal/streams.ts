import { plainLines } from './text.ts';

let stdoutError: NodeJS.ErrnoException | undefined;
process.stdout.on('error', (error: Error) => (stdoutError ??= error));
process.stderr.on('error', () => {});

/** Writes lines of data to stdout, and waits for a slow reader. Resolves with false once nobody reads any more. */
export function print(text: string): Promise<boolean> {
  return write(process.stdout, `${plainLines(text)}\n`);
}

interface Drawing {
  clear(): void;
  draw(): void;
}

let drawing: Drawing | undefined;

/** For what is redrawn in place on stderr. */
export function keepBelowNotes(shown: Drawing | undefined): void {
  drawing = shown;
}

/** Writes lines for a person to stderr, above the progress bar if there is one. */
export function note(text: string): void {
  drawing?.clear();
  if (process.stderr.isTTY) {
    process.stderr.cursorTo(0);
    process.stderr.clearLine(1);
  }
  process.stderr.write(`${plainLines(text)}\n`);
  drawing?.draw();
}

/** Waits for what was written to leave. Resolves with why stdout failed, unless its reader only went away. */
export async function flushed(): Promise<Error | undefined> {
  await Promise.all([write(process.stdout, ''), write(process.stderr, '')]);
  return stdoutError?.code === 'EPIPE' ? undefined : stdoutError;
}

/** The columns of stdout, if it is a terminal. */
export function stdoutWidth(): number {
  return (process.stdout.isTTY && process.stdout.columns) || Infinity;
}

function write(stream: NodeJS.WriteStream, text: string): Promise<boolean> {
  return new Promise((resolve) => stream.write(text, (error) => resolve(!error)));
}

import { open, stat } from 'node:fs/promises';
import { unreadable } from './problems.ts';

/** A regular file that a reader is given. */
export interface InputFile {
  /** What messages call it. */
  readonly name: string;
  /** Where its bytes are. */
  readonly path: string;
  /** Whether those are compressed. Its first bytes decide that, not its name. */
  readonly isGzip: boolean;
}

/** Rejects with a `UsageError` unless the file can be read. */
export async function inputFileAt(path: string): Promise<InputFile> {
  try {
    // Most formats are opened more than once, which would lose the start of a pipe.
    if (!(await stat(path)).isFile()) throw new Error('it is not a regular file');
    const handle = await open(path);
    const { buffer } = await handle.read(Buffer.alloc(3), 0, 3).finally(() => handle.close());
    return { name: path, path, isGzip: buffer.toString('hex') === '1f8b08' };
  } catch (cause) {
    throw unreadable(path, cause);
  }
}

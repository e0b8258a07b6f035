import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';

/** A file name for any text, the same on file systems that ignore case. */
export function fileNameOf(name: string): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 32);
}

/** Makes the names in a directory safe from a power cut. Windows cannot open a directory, and journals names itself. */
export async function syncDirectory(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const directory = await open(path, 'r');
  try {
    await directory.sync();
  } finally {
    await directory.close();
  }
}

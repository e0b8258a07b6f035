import { createHash } from 'node:crypto';
import { closeSync, fsyncSync, openSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';

const mostBytesInCall = 2 ** 30;

/** A file name for any text, the same on file systems that ignore case. */
export function fileNameOf(name: string): string {
  return createHash('sha256').update(name).digest('hex').slice(0, 32);
}

/** As `syncDirectory`, for a caller that holds the store's lock. */
export function syncDirectoryNow(path: string): void {
  if (process.platform === 'win32') return;
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** `readFile` refuses a file of 2 GiB, and so does a single `read`. */
export function readWhole(path: string, pieceBytes = mostBytesInCall): Promise<Uint8Array> {
  return readBetween(path, 0, undefined, pieceBytes);
}

/** Without `to`, up to the end of the file. It gives fewer bytes if the file ends sooner. */
export async function readBetween(
  path: string,
  from: number,
  to?: number,
  pieceBytes = mostBytesInCall,
): Promise<Uint8Array> {
  const file = await open(path, 'r');
  try {
    const bytes = new Uint8Array(Buffer.allocUnsafeSlow((to ?? (await file.stat()).size) - from).buffer);
    for (let done = 0; done < bytes.length;) {
      const { bytesRead } = await file.read(bytes.subarray(done, done + pieceBytes), { position: from + done });
      if (bytesRead === 0) return bytes.subarray(0, done);
      done += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}

/** The file appears under its name complete or not at all. Until then it is at `draft`. */
export async function writeWhole(path: string, draft: string, bytes: Uint8Array): Promise<void> {
  try {
    const file = await open(draft, 'wx', 0o600);
    try {
      // `writeFile` would come back to the event loop, which handlers may hold, after every 512 KB.
      for (let done = 0; done < bytes.length;)
        done += (await file.write(bytes.subarray(done, done + mostBytesInCall))).bytesWritten;
      await file.datasync();
    } finally {
      await file.close();
    }
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

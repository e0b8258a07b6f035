import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openEmbeddedEngine, type EmbeddedOptions } from '@spillway/embedded';
import type { Engine } from '@spillway/engine';
import { onTestFinished } from 'vitest';
import { quiet } from './contract-kit.ts';

/** What a store holds apart from its blobs. A file that is left out does not exist. */
export interface Files {
  readonly 'data.mdb'?: Buffer;
  readonly 'recent.wal'?: Buffer;
}

export const pathIn = (dir: string, name: string) => join(dir, 'default', name);

/** Removed after the test. */
export function newDir(files: Files = {}): string {
  const dir = mkdtempSync(join(tmpdir(), 'spillway-embedded-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  mkdirSync(pathIn(dir, '.'));
  for (const [name, bytes] of Object.entries(files)) writeFileSync(pathIn(dir, name), bytes as Buffer);
  return dir;
}

export const filesOf = (dir: string): Required<Files> => ({
  'data.mdb': readFileSync(pathIn(dir, 'data.mdb')),
  'recent.wal': readFileSync(pathIn(dir, 'recent.wal')),
});

/** Closed after the test. */
export async function open(dir: string, options: Partial<EmbeddedOptions> = {}): Promise<Engine> {
  const engine = await openEmbeddedEngine({ dir, logger: quiet, ...options });
  onTestFinished(() => engine.close());
  return engine;
}

/** Writes enough for the log to be moved into data.mdb. */
export async function takeCheckpoint({ logs }: Engine): Promise<void> {
  const filler = new Uint8Array(750_000);
  await Promise.all([...[1, 2, 3].map(() => logs.append('filler', filler)), logs.remove('filler')]);
}

export function flipped(bytes: Buffer, at: number, bit = at % 8): Buffer {
  const copy = Buffer.from(bytes);
  copy.writeUInt8(copy.readUInt8(at) ^ (1 << bit), at);
  return copy;
}

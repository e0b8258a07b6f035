import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readRows, type ReadOptions } from 'spillway/connectors';
import { expect, onTestFinished } from 'vitest';

/** A path in a new folder, which is removed when the test ends. */
export function newPath(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), 'spillway-files-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, name);
}

export function fileWith(name: string, content: string | Uint8Array): string {
  const path = newPath(name);
  writeFileSync(path, content);
  return path;
}

export function dataset(name: string): string {
  return fileURLToPath(new URL(`../../node_modules/vega-datasets/data/${name}`, import.meta.url));
}

export async function allRows(path: string, options?: ReadOptions): Promise<Record<string, unknown>[]> {
  const rows: Record<string, unknown>[] = [];
  for await (const row of readRows(path, options)) rows.push(row);
  return rows;
}

export function refusal(message: string): object {
  return { name: 'UsageError', message: expect.stringContaining(message) as string };
}

import { stat } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { checkOutput, formatOf, listFiles, type Format } from 'spillway/connectors';

/** Rejects with a `UsageError` if `--output` could not be written, would replace one of the input `files`, or would become one. */
export async function checkOutputFile(
  { input = [], output, format }: { input?: readonly string[]; output?: string; format?: Format },
  files: readonly string[] = [],
): Promise<void> {
  if (output === undefined) return;
  try {
    formatOf(output, undefined);
  } catch (cause) {
    const fix = 'Name a .csv, .tsv, .json, .jsonl or .parquet file.';
    throw new UsageError(`--output ${output}: its extension names no format. ${fix}`, { cause });
  }
  await checkOutput(output);
  const own = await identityOf(output);
  for (const file of own === undefined ? [] : files) {
    if ((await identityOf(file)) !== own) continue;
    const role = files.length > 1 ? 'one of the inputs' : 'the input';
    throw new UsageError(`--output ${output} is ${role}, whose rows would be lost. Name another file.`);
  }
  for (const path of own === undefined ? input : []) {
    const present = new Set(await listFiles(path, { format }));
    if ((await listFiles(path, { format, planned: output })).every((file) => present.has(file))) continue;
    const place = (await identityOf(path)) ? `is in the input folder ${path}` : `matches the input pattern ${path}`;
    throw new UsageError(`--output ${output} ${place}, so the next run would read it too. Name a file elsewhere.`);
  }
}

async function identityOf(path: string): Promise<string | undefined> {
  const stats = await stat(path, { bigint: true }).catch(() => undefined);
  return stats && `${stats.dev}:${stats.ino}`;
}

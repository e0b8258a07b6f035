import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { UsageError } from '@spillway/base';
import { checkOutput, formatOf } from 'spillway/connectors';

/** Rejects with a `UsageError` if `--output` could not be written, would replace one of the input `files`, or would become one. */
export async function checkOutputFile(
  { input = [], output }: { input?: readonly string[]; output?: string },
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
  for (const folder of input) {
    if (!(await isReadWith(folder, output))) continue;
    const problem = `is in the input folder ${folder}, so the next run would read it too`;
    throw new UsageError(`--output ${output} ${problem}. Name a file outside that folder.`);
  }
}

async function identityOf(path: string): Promise<string | undefined> {
  const stats = await stat(path, { bigint: true }).catch(() => undefined);
  return stats && `${stats.dev}:${stats.ino}`;
}

/** A name that starts with `.` or `_` is not read, and `..` leads out of the folder. */
async function isReadWith(folder: string, file: string): Promise<boolean> {
  if (!(await stat(folder).catch(() => undefined))?.isDirectory()) return false;
  const path = relative(await realpath(folder), join(await realpath(dirname(file)), basename(file)));
  return !path.split(sep).some((name) => /^[._]/.test(name));
}

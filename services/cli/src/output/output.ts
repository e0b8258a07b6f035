import { stat } from 'node:fs/promises';
import { UsageError } from '@spillway/base';
import { checkOutput, formatOf } from 'spillway/connectors';

/** Rejects with a `UsageError` if `--output` could not be written, or would replace `--input`. */
export async function checkOutputFile({ input, output }: { input?: string; output?: string }): Promise<void> {
  if (output === undefined) return;
  try {
    formatOf(output, undefined);
  } catch (cause) {
    const fix = 'Name a .csv, .tsv, .json, .jsonl or .parquet file.';
    throw new UsageError(`--output ${output}: its extension names no format. ${fix}`, { cause });
  }
  await checkOutput(output);
  if (input !== undefined && (await areOneFile(input, output))) {
    throw new UsageError(`--output ${output} is the input, whose rows would be lost. Name another file.`);
  }
}

async function areOneFile(...paths: [string, string]): Promise<boolean> {
  const [a, b] = await Promise.all(paths.map((path) => stat(path, { bigint: true }).catch(() => undefined)));
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

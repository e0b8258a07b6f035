import { toJson } from 'spillway/connectors';
import { print } from './streams.ts';

const rowsPerWrite = 1000;

export function printJson(value: unknown): Promise<boolean> {
  return print(toJson(value));
}

/** Prints JSON with each row of an array on a line of its own, so that it reads well and may be any size. */
export async function printValue(value: unknown): Promise<boolean> {
  if (!Array.isArray(value) || value.length === 0) return printJson(value);
  await print('[');
  for (let start = 0; start < value.length; start += rowsPerWrite) {
    const lines = value.slice(start, start + rowsPerWrite).map((row) => `  ${toJson(row)}`);
    if (!(await print(lines.join(',\n') + (start + rowsPerWrite < value.length ? ',' : '\n]')))) return false;
  }
  return true;
}

import { toJson } from 'spillway/connectors';
import { print } from './streams.ts';

const charactersPerWrite = 1_000_000;

export function printJson(value: unknown): Promise<boolean> {
  return print(toJson(value));
}

/** Prints JSON with each row of an array on a line of its own, so that it reads well and may be any size. */
export async function printValue(value: unknown): Promise<boolean> {
  if (!Array.isArray(value) || value.length === 0) return printJson(value);
  let text = '[';
  for (const [at, row] of value.entries()) {
    if (text.length >= charactersPerWrite) {
      if (!(await print(text))) return false;
      text = '';
    }
    text += `${text && '\n'}  ${toJson(row)}${at < value.length - 1 ? ',' : '\n]'}`;
  }
  return print(text);
}

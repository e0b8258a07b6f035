import type { ReplayOptions } from 'spillway';
import { isInexact, parseJson } from '../api/exact-json.ts';
import { json } from '../format.ts';
import type { Target } from './letter-actions.tsx';

export interface ReplayForm {
  /** Undefined until it is typed in. */
  readonly input?: string;
  readonly params: string;
  readonly rerunSteps: boolean;
  readonly freshKeys: boolean;
}

export function selectionOf(target: Target): object {
  if ('letter' in target) return { ids: [target.letter.id] };
  return Object.values(target.filter).some(Boolean) ? { filter: target.filter } : { all: true };
}

function parse(what: string, text: string): unknown {
  try {
    return parseJson(text);
  } catch (cause) {
    throw new Error(`${what} cannot be read as JSON: ${(cause as Error).message}`, { cause });
  }
}

function refuseRounded(_key: string, value: unknown): unknown {
  if (!isInexact(value)) return value;
  throw new Error(`This browser rounds ${value}. Use a newer one, or spillway dlq replay.`);
}

/** Throws if a field is not JSON. An input whose value is unchanged is left out, so that the stored one is used. */
export function replayOptionsOf(
  { input, params, rerunSteps, freshKeys }: ReplayForm,
  original: unknown,
): ReplayOptions {
  const edited = input === undefined || input === json(original) ? original : parse('The input', input);
  const options = {
    ...(json(edited) !== json(original) && { input: edited }),
    ...(params.trim() !== '' && { params: parse('The params', params) as ReplayOptions['params'] }),
    rerunSteps,
    freshKeys,
  };
  JSON.stringify(options, refuseRounded);
  return options;
}

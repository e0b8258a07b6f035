import { DefinitionError } from '@spillway/base';
import type { Params, ParamValue } from '@spillway/history';

/** What a run's params or the environment can set for every node that does not set it itself. */
export interface Settings {
  readonly IGNORE_UNION_EXCEPTION: boolean;
  readonly IGNORE_JOIN_QUERY_EXCEPTION: boolean;
  readonly IGNORE_PARTITION_EXCEPTION: boolean;
  readonly NODE_EXEC_TIMEOUT: number;
}

export const defaultSettings: Settings = {
  IGNORE_UNION_EXCEPTION: true,
  IGNORE_JOIN_QUERY_EXCEPTION: true,
  IGNORE_PARTITION_EXCEPTION: false,
  NODE_EXEC_TIMEOUT: 0,
};

/** The settings that `variables` has, still unparsed; undefined if it has none. An empty variable is unset. */
export function settingsIn(variables: Readonly<Record<string, string | undefined>>): Params | undefined {
  const set = Object.keys(defaultSettings).filter((name) => variables[name]);
  return set.length > 0 ? Object.fromEntries(set.map((name) => [name, variables[name] as string])) : undefined;
}

/** Params come before the environment. Throws a `DefinitionError` for a value in force that does not parse. */
export function resolveSettings(params: Params, environment: Params | undefined): Settings {
  let settings = defaultSettings;
  const given = new Map<string, [source: string, value: ParamValue]>();
  for (const [name, value] of Object.entries(environment ?? {})) given.set(name, ['environment variable', value]);
  for (const [name, value] of Object.entries(params)) given.set(name.toUpperCase(), ['param', value]);
  for (const [name, [source, value]] of given) {
    if (!Object.hasOwn(defaultSettings, name)) continue;
    const isTime = name === 'NODE_EXEC_TIMEOUT';
    const parsed = isTime ? parseNumber(value) : parseBoolean(value);
    if (parsed === undefined || Number(parsed) < 0) {
      const wanted = isTime ? 'a number of milliseconds, or 0 for no limit' : 'true or false';
      throw new DefinitionError(`The ${source} ${name} is ${JSON.stringify(value)}. Set it to ${wanted}.`);
    }
    settings = { ...settings, [name]: parsed };
  }
  return settings;
}

export function parseBoolean(value: ParamValue): boolean | undefined {
  const text = String(value).trim().toLowerCase();
  return text === 'true' || text === 'false' ? text === 'true' : undefined;
}

export function parseNumber(value: ParamValue): number | undefined {
  const text = String(value).trim();
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text)) ? Number(text) : undefined;
}

import { UsageError } from '@spillway/base';

export interface PostgresOptions {
  /** `postgres://[user[:password]@]host[:port][/database][?sslmode=verify-full]` */
  readonly url: string;
  /** How long the server may take over one statement. Default: a minute, and an hour for a source. */
  readonly timeoutMs?: number;
}

export interface PostgresTableOptions extends PostgresOptions {
  /** `name` or `schema.name`, in the letter case that Postgres has stored. */
  readonly table: string;
  /** With it, a dot in `table` is part of the name. */
  readonly schema?: string;
  /** The most connections that it opens in one process. Default: 4. */
  readonly maxConnections?: number;
}

export interface PostgresReadOptions {
  /** Gives every timestamp as ISO 8601 text, or as a `Date` that is cut to milliseconds. By default the values decide. */
  readonly timestamps?: 'text' | 'date';
}

export interface PostgresConnector {
  /** Lets calls in flight finish, then disconnects. A later call connects again. */
  close(): Promise<void>;
}

/** What an option must be, and how to say that. */
export type Rule = readonly [accepts: (value: unknown) => boolean, expected: string];

const isText = (value: unknown): boolean => typeof value === 'string' && value !== '' && !value.includes('\0');
const isNames = (value: unknown): boolean =>
  Array.isArray(value) && value.length > 0 && value.every(isText) && new Set(value).size === value.length;

export const rule = {
  text: [isText, 'text'],
  names: [isNames, 'a list of different column names'],
  nameOrNames: [(value) => isText(value) || isNames(value), 'a column name, or a list of different ones'],
  flag: [(value) => typeof value === 'boolean', 'true or false'],
  count: [
    (value) => typeof value === 'number' && Number.isInteger(value) && value > 0 && value < 2 ** 31,
    'a whole number from 1 to 2147483647',
  ],
} satisfies Record<string, Rule>;

export function optional([accepts, expected]: Rule): Rule {
  return [(value) => value === undefined || accepts(value), expected];
}

export function oneOf(...choices: string[]): Rule {
  return [(value) => choices.includes(value as string), choices.map((choice) => `'${choice}'`).join(' or ')];
}

/** A password with an unescaped `/`, `?` or `#` would be taken for the host or the database, and so be shown in messages. */
function isUrl(url: unknown): boolean {
  return (
    typeof url === 'string' &&
    /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/.test(url) &&
    URL.canParse(url) &&
    !/%(?![\da-f]{2})/i.test(url)
  );
}

export const serverRules = {
  url: [isUrl, 'like postgres://user:password@host:5432/database, with any special characters percent-encoded'],
  timeoutMs: optional(rule.count),
} satisfies Record<string, Rule>;

export const tableRules = {
  ...serverRules,
  table: rule.text,
  schema: optional(rule.text),
  maxConnections: optional(rule.count),
};

export const readRules = { timestamps: optional(oneOf('text', 'date')) };

/** Throws a UsageError, which does not show the value, since that may hold a password. */
export function checkOptions(
  connector: string,
  options: object | undefined,
  rules: Readonly<Record<string, Rule>>,
): void {
  const given = new Map<string, unknown>(typeof options === 'object' ? Object.entries(options) : []);
  for (const name of given.keys()) {
    if (Object.hasOwn(rules, name)) continue;
    throw new UsageError(`${connector}: there is no option ${name}. It takes ${Object.keys(rules).join(', ')}.`);
  }
  for (const [name, [accepts, expected]] of Object.entries(rules)) {
    if (accepts(given.get(name))) continue;
    const fault = given.get(name) === undefined ? 'is not set. It must' : 'must';
    throw new UsageError(`${connector}: ${name} ${fault} be ${expected}.`);
  }
}

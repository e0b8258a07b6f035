import { suggest } from '@spillway/graph';
import { DefinitionError } from '@spillway/base';

type Options = Readonly<Record<string, string>>;

/** Throws a `DefinitionError` for an option that is not known, or if `required` is missing. */
export function checkOptions(options: Options, required: string, optional: readonly string[]): string {
  const known = [required, ...optional];
  const stray = Object.keys(options).find((name) => !known.includes(name));
  if (stray !== undefined) throw new DefinitionError(`There is no option '${stray}'. ${suggest(stray, known)}`);
  const value = options[required];
  if (!value) throw new DefinitionError(`The option '${required}' is missing. Add it to WITH.`);
  return value;
}

export function countIn(options: Options, name: string): number | undefined {
  const value = options[name];
  if (value === undefined) return undefined;
  if (/^[1-9]\d{0,8}$/.test(value)) return Number(value);
  throw new DefinitionError(`The option '${name}' is '${value}'. Set it to a whole number, 1 or more.`);
}

/** Fills in `${NAME}` and `${NAME:-default}` from the environment, so that no password need be written in SQL. */
export function withEnvironment(value: string): string {
  return value.replace(/\$\{(\w+)(?::-([^{}]*))?\}/g, (_, name: string, fallback: string | undefined) => {
    const found = process.env[name] || fallback;
    if (found !== undefined) return found;
    throw new DefinitionError(`The environment variable ${name} is not set. Set it, or write \${${name}:-default}.`);
  });
}

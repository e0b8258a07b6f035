import { inspect } from 'node:util';
import * as v from 'valibot';
import { suggest } from './suggest.ts';

/** A check, and the words for what passes it. The option of a node that is `dynamic` may also be a param or a ref. */
export type Rule = readonly [schema: v.GenericSchema, wanted: string, dynamic?: true];
export type Rules = Readonly<Record<string, Rule>>;

const isSchema = (value: unknown): boolean => Object(value) === value && '~standard' in (value as object);
const paramValue = v.union([v.string(), v.pipe(v.number(), v.finite()), v.boolean()]);

export const rule = {
  flag: [v.boolean(), 'true or false'],
  text: [v.pipe(v.string(), v.nonEmpty()), 'text that is not empty'],
  name: [v.pipe(v.string(), v.regex(/^[^/\p{Cc}\p{Cs}]+$/u), v.maxBytes(120)), "1 to 120 bytes of text with no '/'"],
  callback: [v.function(), 'a function'],
  time: [v.pipe(v.number(), v.minValue(0)), 'a number of milliseconds, 0 or more'],
  whole: [v.pipe(v.number(), v.safeInteger()), 'a whole number'],
  count: [v.pipe(v.number(), v.safeInteger(), v.minValue(0)), 'a whole number, 0 or more'],
  positive: [v.pipe(v.number(), v.safeInteger(), v.minValue(1)), 'a whole number, 1 or more'],
  schema: [v.custom(isSchema), 'a Standard Schema, such as one from zod or valibot'],
  params: [v.record(v.string(), paramValue), 'an object of text, numbers and booleans'],
  moment: [v.union([v.date(), v.number()]), 'a Date, or epoch milliseconds'],
  logger: [
    v.object({ debug: v.function(), info: v.function(), warn: v.function(), error: v.function() }),
    'an object with debug, info, warn and error methods',
  ],
  anything: [v.unknown(), 'anything'],
  oneOf: (...choices: string[]): Rule => [v.picklist(choices), choices.map((choice) => `'${choice}'`).join(' or ')],
  listOf: ([schema, wanted]: Rule): Rule => [v.array(schema), `a list, each item ${wanted}`],
  dynamic: ([schema, wanted]: Rule): Rule => [schema, wanted, true],
  instanceOf: (Class: v.Class, wanted: string): Rule => [v.instance(Class), wanted],
} as const;

/** What is wrong with `options` and how to put it right; undefined if nothing is. An undefined option is unset. */
export function problemIn(options: unknown, rules: Rules): string | undefined {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    return `the options are ${show(options)}. Give an object.`;
  }
  for (const [name, value] of Object.entries(options)) {
    const found = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!found) return `there is no option '${name}'. ${suggest(name, Object.keys(rules))}`;
    if (value !== undefined && !v.is(found[0], value)) return `${name} is ${show(value)}. Set it to ${found[1]}.`;
  }
  return undefined;
}

export function show(value: unknown): string {
  return inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity });
}

import { compile } from '@spillway/base';

/** Calls methods of a machine with the event, and gives the last one's result. */
export type Calls = (machine: object, event: object) => unknown;

type Methods = Readonly<Record<string, (event: object) => unknown>>;

/** Each list of names gets code of its own, in which V8 can inline the methods, as it cannot in one loop for all. */
export function callsTo(names: readonly string[]): Calls {
  const calls = names.map((name) => `machine[${JSON.stringify(name)}](event)`);
  const byName: Calls = (machine, event) => names.map((name) => (machine as Methods)[name]?.(event)).at(-1);
  return (compile(['machine', 'event'], `return ${calls.join()};`) as Calls | undefined) ?? byName;
}

import { show } from '@spillway/graph';
import { DefinitionError } from '@spillway/base';

export function checkCount(name: string, what: string, value: number, least: number): void {
  if (Number.isSafeInteger(value) && value >= least) return;
  throw new DefinitionError(`${name}: ${what} is ${show(value)}. Give a whole number, ${least} or more.`);
}

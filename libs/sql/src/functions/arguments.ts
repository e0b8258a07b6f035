import { show } from '@spillway/graph';
import { DefinitionError, digest } from '@spillway/protocol';

export function checkCount(name: string, what: string, value: number, least: number): void {
  if (Number.isSafeInteger(value) && value >= least) return;
  throw new DefinitionError(`${name}: ${what} is ${show(value)}. Give a whole number, ${least} or more.`);
}

/** What tells one id or category from another. 7, 7n and '7' are the same, since sources spell ids differently. */
export function identityOf(value: unknown): string {
  const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint';
  return isScalar ? String(value) : `\0${digest(value)}`;
}

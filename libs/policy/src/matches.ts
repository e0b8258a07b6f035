import type { Failure } from '@spillway/base';
import { causeChain } from '@spillway/failures';
import type { Matcher } from './policy.ts';

/** Classes are compared by name, since the error may have been thrown in another process. */
export function matches(matchers: readonly Matcher[] | undefined, failure: Failure): boolean {
  return (matchers ?? []).some((matcher) => {
    if (typeof matcher === 'string') {
      return matcher === failure.kind || causeChain(failure).some((error) => error.code === matcher);
    }
    const isClass = matcher === Error || matcher.prototype instanceof Error;
    return isClass ? failure.classes.includes(matcher.name) : (matcher as (failure: Failure) => boolean)(failure);
  });
}

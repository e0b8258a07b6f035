import { stackOf } from '@spillway/failures';
import { exitStatus } from './output/exit-status.ts';
import { note } from './terminal/streams.ts';

/** Ends the command as Node would, but prints only stacks: an error's fields may hold credentials. */
export function exitBecauseOf(thrown: unknown, reason: string): never {
  note(`${reason}:\n${stackOf(thrown)}`);
  process.exit(exitStatus.failed);
}

/** The listener until handlers run. No work is at stake yet, and a module that is loading might wait for ever. */
export function exitOnUncaught(thrown: unknown): never {
  exitBecauseOf(thrown, 'Nothing caught this error, so the command stops');
}

import type { Command } from 'commander';

/** Takes a command's arguments in order, then its options, and resolves with the exit status. */
type Action = (...args: never[]) => Promise<number>;

/** Makes a command's action, whose code is loaded only when the command is used. */
export type Lazily = (load: () => Promise<Action>) => (this: Command) => Promise<void>;

/** Each action tells `onEnd` its exit status. */
export function lazyActions(onEnd: (status: number) => void): Lazily {
  return (load) =>
    async function (this: Command): Promise<void> {
      const action = (await load()) as (...args: unknown[]) => Promise<number>;
      onEnd(await action(...(this.processedArgs as unknown[]), this.optsWithGlobals()));
    };
}

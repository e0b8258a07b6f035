import { EngineError } from '@spillway/engine';

/** Refuses new calls once the engine starts to close, and lets the writes that have begun finish. */
export class Gate {
  #isOpen = true;
  #writes = 0;
  #drained: (() => void) | undefined;

  get isOpen(): boolean {
    return this.#isOpen;
  }

  requireOpen(): void {
    if (!this.#isOpen) throw new EngineError('closed', 'The engine is closed.');
  }

  async write<Result>(work: () => Promise<Result>): Promise<Result> {
    this.requireOpen();
    this.#writes++;
    try {
      return await work();
    } finally {
      if (--this.#writes === 0) this.#drained?.();
    }
  }

  async close(): Promise<void> {
    this.#isOpen = false;
    if (this.#writes > 0) await new Promise<void>((resolve) => (this.#drained = resolve));
  }
}

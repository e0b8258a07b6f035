import type { SteadyClock } from '@spillway/base';
import { decodeMessage } from '@spillway/engine';

/** What happened, in order. Records are kept as bytes, and decoded only for a reader. */
export class Trace {
  readonly events: { at: number; who: string; what: string; bytes: Uint8Array | undefined }[] = [];

  constructor(private readonly clock: SteadyClock) {}

  add(who: string, what: string, bytes?: Uint8Array): void {
    this.events.push({ at: this.clock.now(), who, what, bytes });
  }

  lines(): string[] {
    return this.events.map(
      ({ at, who, what, bytes }) => `${String(at).padStart(6)} ${who} ${what}${bytes ? ` ${show(bytes)}` : ''}`,
    );
  }
}

function show(bytes: Uint8Array): string {
  return JSON.stringify(decodeMessage(bytes), function (this: Record<string, unknown>, key, value: unknown) {
    const original = this[key];
    return original instanceof Uint8Array ? `${original.length} bytes` : (value ?? undefined);
  });
}

import type { Random } from '@spillway/policy';
import { sleep, type Clock, type Logger } from '@spillway/base';
import { decodeReplaceable, encodeMessage, isEngineError, type LogRecord, type Logs } from '@spillway/engine';

export const writesPerPart = 256;

export interface Versioned<T> {
  /** How many writes came before this one; -1 for a value that was never written. */
  readonly version: number;
  readonly value: T;
}

export interface RegisterTools {
  readonly logs: Logs;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly random: Random;
}

/** Changes every time in a value. */
export type Retime<T> = (value: T, convert: (time: number) => number) => T;

type Written<T> = Versioned<T> & { readonly at?: number };
type Stored<T> = Versioned<T> & { readonly sequence: number };

/**
 * One value that every process can change atomically, in bounded space. A log can only be removed whole, so the writes
 * fill numbered parts, of which the last two are kept. Two more logs take turns to name the newest part.
 * With `retime`, the value holds times of this process's steady clock, which are stored as dates.
 * Its calls reject as the engine's do, and must not overlap.
 */
export class Register<T> {
  private known: Stored<T> | undefined;

  constructor(
    private readonly tools: RegisterTools,
    private readonly name: string,
    private readonly blank: T,
    private readonly retime: Retime<T> = (value) => value,
  ) {}

  async read(): Promise<Versioned<T>> {
    let found: Stored<T> = { version: -1, sequence: 0, value: this.blank };
    let part = this.known ? partOf(Math.max(0, this.known.version)) : await this.newestPart();
    for (;;) {
      const record = await this.tools.logs.last(this.logOf(part));
      const last = record && this.open(record, part);
      const newest = !last || isFirst(last.version) ? await this.newestPart() : part;
      if (newest > part) part = newest;
      else if (last && isFirst(last.version + 1)) [found, part] = [last, part + 1];
      else return (this.known = last ?? found);
    }
  }

  /** `change` may be called several times, and returns its argument to leave it as it is. */
  async update(change: (value: T) => T): Promise<Versioned<T>> {
    const { clock, random } = this.tools;
    for (let tries = 0; ; tries++) {
      const isFresh = tries > 0 || !this.known;
      if (tries > 2) await sleep(clock, random() * Math.min(50, 2 ** tries));
      if (isFresh) await this.read();
      const known = this.known as Stored<T>;
      const value = change(known.value);
      if (value === known.value ? isFresh : await this.write(known, value)) return this.known as Stored<T>;
    }
  }

  private open({ sequence, bytes }: LogRecord, part: number): Stored<T> {
    const afresh = { version: part * writesPerPart, value: this.blank };
    const { version, value, at = 0 }: Written<T> = (this.decode(bytes) as Written<T> | undefined) ?? afresh;
    return { version, sequence, value: this.retime(value, (date) => this.tools.clock.timeOf(date, at)) };
  }

  private async write(after: Stored<T>, value: T): Promise<boolean> {
    const { clock } = this.tools;
    const version = after.version + 1;
    const part = partOf(version);
    try {
      const bytes = encodeMessage({
        version,
        at: clock.date(),
        value: this.retime(value, (time) => clock.dateOf(time)),
      });
      const sequence = await this.tools.logs.append(this.logOf(part), bytes, isFirst(version) ? 0 : after.sequence);
      if (isFirst(version) && !(await this.begin(part))) return false;
      this.known = { version, sequence, value };
      return true;
    } catch (error) {
      if (isEngineError(error, 'conflict')) return false;
      throw error;
    }
  }

  /** False if the part was empty only because it had been removed: this process is far behind. */
  private async begin(part: number): Promise<boolean> {
    const { logs } = this.tools;
    const newest = await this.newestPart();
    if (newest > part + 1) await logs.remove(this.logOf(part));
    if (newest > part) return false;
    if (part === 0) return true;
    await logs.remove(this.logOf(`newest${part % 2}`));
    await logs.append(this.logOf(`newest${part % 2}`), encodeMessage({ part }));
    // Two, in case the process that opened the last part died here.
    await Promise.all([part - 2, part - 3].filter((old) => old >= 0).map((old) => logs.remove(this.logOf(old))));
    return true;
  }

  private async newestPart(): Promise<number> {
    const records = await Promise.all([0, 1].map((turn) => this.tools.logs.last(this.logOf(`newest${turn}`))));
    const named = records.map((record) => record && (this.decode(record.bytes) as { part: number } | undefined));
    return Math.max(...named.map((pointer) => pointer?.part ?? 0));
  }

  private decode(bytes: Uint8Array): unknown {
    return decodeReplaceable(bytes, `The shared state of ${this.name}`, this.tools.logger);
  }

  private logOf(part: number | string): string {
    return `${this.name}/${part}`;
  }
}

function partOf(version: number): number {
  return Math.floor(version / writesPerPart);
}

function isFirst(version: number): boolean {
  return version % writesPerPart === 0;
}

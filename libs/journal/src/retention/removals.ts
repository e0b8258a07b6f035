import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { decodeReplaceable, encodeMessage, isEngineError } from '@spillway/engine';
import type { EngineAccess } from '../engine-access.ts';

const sequencesPerPage = 65_536;

interface Page {
  readonly bits: Uint8Array;
  /** Of the record that holds it. */
  readonly sequence: number;
}

/**
 * Which journals retention has removed, by the sequence of their first record. A NATS server that is killed can bring back removed
 * messages, however long ago they were removed, but it never loses a stored one. So a removal is stored too, as one bit.
 * An engine that is not clustered brings nothing back, and keeps no such record.
 */
export class Removals {
  /** By page: the write that is under way, and the one that gathers the next removals. */
  private readonly writing = new Map<number, Promise<unknown>>();
  private readonly gathering = new Map<number, { starts: number[]; stored: Promise<void> }>();

  constructor(private readonly store: EngineAccess) {}

  async has(start: number): Promise<boolean> {
    if (!this.store.engine.clustered) return false;
    const { bits } = await this.read(pageOf(start));
    return ((bits[byteOf(start)] as number) & maskOf(start)) !== 0;
  }

  async add(start: number): Promise<void> {
    if (!this.store.engine.clustered) return;
    const page = pageOf(start);
    const { starts, stored } = this.gathering.get(page) ?? this.gather(page);
    starts.push(start);
    await stored;
  }

  private gather(page: number): { starts: number[]; stored: Promise<void> } {
    const starts: number[] = [];
    const stored = Promise.resolve(this.writing.get(page)).then(() => {
      this.gathering.delete(page);
      return this.write(page, starts);
    });
    const ended: Promise<void> = Promise.allSettled([stored]).then(() => {
      if (this.writing.get(page) === ended) this.writing.delete(page);
    });
    this.writing.set(page, ended);
    this.gathering.set(page, { starts, stored });
    return { starts, stored };
  }

  private async write(page: number, starts: readonly number[]): Promise<void> {
    const { logs } = this.store.engine;
    for (;;) {
      const { bits, sequence } = await this.read(page);
      for (const start of starts) bits[byteOf(start)] = (bits[byteOf(start)] as number) | maskOf(start);
      try {
        await logs.append(logOf(page), encodeMessage({ bits: deflateRawSync(bits) }), sequence);
        if (sequence > 0) await logs.remove(logOf(page), sequence);
        return;
      } catch (error) {
        if (!isEngineError(error, 'conflict')) throw error;
      }
    }
  }

  private async read(page: number): Promise<Page> {
    const { engine, logger } = this.store;
    const last = await engine.logs.last(logOf(page));
    const what = `Page ${page} of the record of removed runs`;
    const stored = last && (decodeReplaceable(last.bytes, what, logger) as { bits: Uint8Array } | undefined);
    const bits = stored ? inflateRawSync(stored.bits) : new Uint8Array(sequencesPerPage / 8);
    return { bits, sequence: last?.sequence ?? 0 };
  }
}

function logOf(page: number): string {
  return `removed/${page}`;
}

function pageOf(sequence: number): number {
  return Math.floor(sequence / sequencesPerPage);
}

function byteOf(sequence: number): number {
  return (sequence % sequencesPerPage) >> 3;
}

function maskOf(sequence: number): number {
  return 1 << (sequence % 8);
}

import { EngineError } from '@spillway/engine';
import type { Msg, MsgHdrs } from 'nats';
import { header, type Link } from '../connection/link.ts';
import { eachPart } from '../waiting.ts';

const PARCEL_HEADER = 'Spillway-Parcel';
/** How long either side waits for the other, whose handlers may be blocking its thread. */
const PATIENCE_MS = 60_000;
/** How long a published parcel outlives its first collection, for other subscribers. */
export const LINGER_MS = 5000;

export interface Parcel {
  /** Where it is collected from. A "no responders" sent here discards it. */
  readonly address: string;
  /** Travels in place of the bytes. */
  readonly notice: MsgHdrs;
}

interface Held {
  readonly bytes: Uint8Array;
  readonly partSize: number;
  readonly lingerMs: number;
  readonly gone: Promise<void>;
  markGone(): void;
  timer: NodeJS.Timeout | undefined;
  served: number;
}

/**
 * Bus messages too large for NATS. The sender holds the bytes and sends a notice; whoever gets it collects them part by
 * part. So a queue group's one chosen member gets all the parts, and a slow receiver is never flooded.
 */
export class Parcels {
  readonly #link: Link;
  readonly #inbox: string;
  readonly #held = new Map<string, Held>();
  #nextId = 0;

  constructor(link: Link) {
    this.#link = link;
    this.#inbox = link.newInbox();
    link.subscribe(`${this.#inbox}.*`, (message) => this.#serve(message));
  }

  /** Holds `bytes` for up to `keepMs` between requests, and for `lingerMs` once the last part has been asked for. */
  hold(bytes: Uint8Array, lingerMs: number, keepMs: number = PATIENCE_MS): Parcel {
    const address = `${this.#inbox}.${this.#nextId++}`;
    let markGone = (): void => {};
    const gone = new Promise<void>((resolve) => (markGone = resolve));
    const timer = keepMs === Infinity ? undefined : this.#discardAfter(address, keepMs);
    const partSize = this.#link.maxBytes;
    this.#held.set(address, { bytes, partSize, lingerMs, gone, markGone, timer, served: 0 });
    return { address, notice: header(PARCEL_HEADER, `${address} ${bytes.length} ${partSize}`) };
  }

  discard(address: string): void {
    const held = this.#held.get(address);
    clearTimeout(held?.timer);
    held?.markGone();
    this.#held.delete(address);
  }

  discardAll(): void {
    for (const address of this.#held.keys()) this.discard(address);
  }

  /** Resolves when each parcel held now has been collected once, or discarded. */
  async collected(): Promise<void> {
    await Promise.all([...this.#held.values()].map((held) => held.gone));
  }

  async collect(notice: Notice): Promise<Uint8Array> {
    const { address, size, partSize } = notice;
    const whole = new Uint8Array(size);
    await eachPart(0, Math.ceil(size / partSize), async (part) => {
      const offset = part * partSize;
      const answer = await this.#link.request(address, Buffer.from(String(offset)), PATIENCE_MS).catch(() => undefined);
      if (!answer?.data.length) throw new EngineError('unavailable', 'A large message was cut off by its sender.');
      whole.set(answer.data, offset);
    });
    return whole;
  }

  #serve(message: Msg): void {
    const address = message.subject;
    if (!message.reply) return this.discard(address);
    // The server has come back with a lower max_payload.
    if ((this.#held.get(address)?.partSize ?? 0) > this.#link.maxBytes) this.discard(address);
    const held = this.#held.get(address);
    const offset = Number(message.string());
    const end = offset + (held?.partSize ?? 0);
    this.#link.publish(message.reply, held?.bytes.subarray(offset, end) ?? new Uint8Array(0));
    if (!held) return;
    held.served++;
    held.timer?.refresh();
    if (end < held.bytes.length) return;
    held.markGone();
    if (held.lingerMs === 0) return this.discard(address);
    clearTimeout(held.timer);
    held.timer = this.#discardAfter(address, held.lingerMs);
  }

  #discardAfter(address: string, delayMs: number): NodeJS.Timeout {
    // The immediate lets a request be served that arrived while this thread was busy; serving it restarts the timer.
    const timer = setTimeout(() => {
      const served = this.#held.get(address)?.served;
      setImmediate(() => this.#held.get(address)?.served === served && this.discard(address));
    }, delayMs);
    return timer.unref();
  }
}

export interface Notice {
  readonly address: string;
  readonly size: number;
  readonly partSize: number;
}

export function noticeIn(message: Msg): Notice | undefined {
  const text = message.headers?.get(PARCEL_HEADER);
  if (!text) return undefined;
  const [address = '', size, partSize] = text.split(' ');
  return { address, size: Number(size), partSize: Number(partSize) };
}

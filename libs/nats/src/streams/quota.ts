import { EngineError } from '@spillway/engine';
import type { JetStreamAccountStats, StreamInfo } from 'nats';
import { capacityOf } from './capacity.ts';
import { turnsFor } from '../jetstream/turns.ts';

export const WHEN_FULL = "Raise maxBytes or the account's or server's limit, or shorten the retention.";

/** Other processes write too, so the room is measured again after this long, or after this share of the limit is written. */
const MEASURE_HOLDS_MS = 1000;
const MEASURE_HOLDS_SHARE = 0.01;
/** An old server that refuses a write for the account's sake has already dropped the value that it would have replaced. */
const ACCOUNT_SHARE = 0.95;
/** What the server stores beside a message's subject and bytes, with room for a header. */
const OVERHEAD_BYTES = 100;

interface JetStreamApi {
  call<Response>(endpoint: string): Promise<Response>;
}

/** Refuses writes to a full stream, where the server cannot be left to. Each other process may overshoot by 1%. */
export class Quota {
  readonly #jetStream: JetStreamApi;
  readonly #stream: string;
  readonly #mindsAccount: boolean;
  readonly #inTurn = turnsFor(1);
  #measuredAt = -Infinity;
  /** What may be written before the next measurement. */
  #allowedBytes = 0;
  #bytesInFlight = 0;

  constructor(jetStream: JetStreamApi, stream: string, mindsAccount: boolean) {
    this.#jetStream = jetStream;
    this.#stream = stream;
    this.#mindsAccount = mindsAccount;
  }

  /** Calls `send` in the order of the calls to this, or rejects with `full`. */
  async write<Result>(messageBytes: number, send: () => Promise<Result>): Promise<Result> {
    const bytes = messageBytes + OVERHEAD_BYTES;
    const { sent } = await this.#inTurn(async () => {
      const isStale = performance.now() - this.#measuredAt > MEASURE_HOLDS_MS;
      if ((isStale || bytes > this.#allowedBytes) && bytes > (await this.#measureRoom())) {
        throw new EngineError(
          'full',
          `The stream ${this.#stream} has no room for ${messageBytes} more bytes. ${WHEN_FULL}`,
        );
      }
      this.#allowedBytes -= bytes;
      this.#bytesInFlight += bytes;
      return { sent: send().finally(() => (this.#bytesInFlight -= bytes)) };
    });
    return sent;
  }

  async #measureRoom(): Promise<number> {
    const uncounted = this.#bytesInFlight;
    const [{ config, state }, account] = await Promise.all([
      this.#jetStream.call<StreamInfo>(`STREAM.INFO.${this.#stream}`),
      this.#mindsAccount ? this.#jetStream.call<JetStreamAccountStats>('INFO') : undefined,
    ]);
    const bounds = [
      { limit: capacityOf(config), used: state.bytes },
      { limit: (account?.limits.max_storage ?? -1) * ACCOUNT_SHARE, used: account?.storage ?? 0 },
    ].filter(({ limit }) => limit > 0);
    const room = Math.min(...bounds.map(({ limit, used }) => limit - used - uncounted));
    this.#allowedBytes = Math.min(room, ...bounds.map(({ limit }) => limit * MEASURE_HOLDS_SHARE));
    this.#measuredAt = performance.now();
    return room;
  }
}

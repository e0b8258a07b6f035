import type { JetStreamAccountStats, StreamInfo } from 'nats';
import { capacityOf } from './capacity.ts';
import type { JetStream } from '../jetstream/jetstream.ts';
import type { Names } from '../names.ts';
import { KINDS } from './streams.ts';

/** The server may have been given more room, or another account may have freed some. */
const CEILING_HOLDS_MS = 3_600_000;

/**
 * Measures how full the store is. Clients cannot see the server's own `max_file_store`, so when the server refuses a write
 * for lack of room, what the account then holds is taken for the limit.
 */
export class Gauge {
  private ceiling: { readonly bytes: Promise<number>; readonly at: number } | undefined;

  constructor(
    private readonly jetStream: JetStream,
    private readonly names: Names,
  ) {
    jetStream.onServerFull = () => this.findCeiling();
    jetStream.link.on('reconnected', () => (this.ceiling = undefined));
  }

  async fullness(only?: 'maxBytes'): Promise<number> {
    const { jetStream, names, ceiling } = this;
    const [account, ...streams] = await Promise.all([
      jetStream.call<JetStreamAccountStats>('INFO'),
      ...KINDS.map((kind) => jetStream.call<StreamInfo>(`STREAM.INFO.${names.stream(kind).name}`)),
    ]);
    const own = streams.map(({ state, config }) => shareOf(state.bytes, capacityOf(config)));
    const shared = [
      ...[account, ...Object.values(account.tiers ?? {})].map((tier) => shareOf(tier.storage, tier.limits.max_storage)),
      ceiling && performance.now() - ceiling.at < CEILING_HOLDS_MS ? shareOf(account.storage, await ceiling.bytes) : 0,
    ];
    return Math.min(1, Math.max(...own, ...(only ? [] : shared)));
  }

  private findCeiling(): void {
    const at = performance.now();
    // Refusals come in crowds.
    if (at - (this.ceiling?.at ?? -Infinity) < 1000) return;
    const bytes = this.jetStream.call<JetStreamAccountStats>('INFO').then(
      ({ storage }) => storage,
      () => 0,
    );
    this.ceiling = { bytes, at };
  }
}

function shareOf(used: number, limit: number): number {
  return limit > 0 ? used / limit : 0;
}

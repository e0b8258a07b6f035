import { setTimeout as sleep } from 'node:timers/promises';
import { ServerClock, UsageError } from '@spillway/base';
import type { ConsumerInfo, StreamInfo } from 'nats';
import { nanos, type JetStream } from '../jetstream/jetstream.ts';

const CHECK_EVERY_MS = 5000;
const FIRST_CHECKS = 5;

/** The clock of the server that leads one stream, which is therefore the same for every process. */
export class ServerDate extends ServerClock {
  readonly #jetStream: JetStream;
  #timer: NodeJS.Timeout | undefined;

  constructor(jetStream: JetStream, stream: string) {
    const elapsed = (): number => performance.now();
    super(elapsed, () => askDate(jetStream, stream), performance.timeOrigin + elapsed());
    this.#jetStream = jetStream;
  }

  /** Reads the server's clock, and again now and then. Rejects with a `UsageError` if the first reading cannot be had. */
  async start(): Promise<void> {
    const { link } = this.#jetStream;
    for (let attempt = 1; ; attempt++) {
      try {
        await this.check();
        break;
      } catch (cause) {
        if (attempt === FIRST_CHECKS)
          throw new UsageError(`${link.place}: its clock cannot be read. ${(cause as Error).message}`, { cause });
        await sleep(100 * attempt);
      }
    }
    // In an outage it runs on from the last reading.
    const check = (): void => void this.check().catch(() => undefined);
    this.#timer = setInterval(check, CHECK_EVERY_MS).unref();
    link.on('reconnected', check);
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}

async function askDate(jetStream: JetStream, stream: string): Promise<number> {
  const { ts } = await jetStream.call<Partial<StreamInfo>>(`STREAM.INFO.${stream}`);
  if (ts) return Date.parse(ts);
  // Before 2.10, the server tells its time only when it makes something. It removes this consumer by itself.
  const config = { ack_policy: 'none', inactive_threshold: nanos(100), mem_storage: true };
  const { created } = await jetStream.call<ConsumerInfo>(`CONSUMER.CREATE.${stream}`, { stream_name: stream, config });
  return Date.parse(created);
}

import type { Consumer, Consumption, Lease, Queues } from '@spillway/engine';
import { buckets } from '../store/buckets.ts';
import { Delivery, type DeliveryOptions } from './delivery.ts';
import { closedError } from '../errors.ts';
import type { Members } from '../processes/members.ts';
import { deliveredMessages } from './messages.ts';
import { resize, sizeOf } from '../store/sizes.ts';

/** A lease lasts as long as its holder's process, even a frozen one, so none needs renewing. */
export class EmbeddedQueues implements Queues {
  readonly #options: DeliveryOptions;
  readonly #members: Members;
  readonly #deliveries = new Map<string, Delivery>();
  #state: 'open' | 'closed' = 'open';

  constructor(options: DeliveryOptions, members: Members) {
    this.#options = options;
    this.#members = members;
  }

  async enqueue(queue: string, bytes: Uint8Array): Promise<void> {
    const { store } = this.#options;
    await store.later((tables) => {
      store.requireRoom(tables);
      tables.put(buckets.fresh(queue), tables.newKey(), bytes);
      resize(tables, buckets.fresh(queue), 1);
    });
    this.#deliveries.get(queue)?.deliver();
  }

  async consume(queue: string, consumer: Consumer): Promise<Consumption> {
    const member = await this.#members.join();
    await this.#members.removeDead();
    if (this.#state === 'closed') throw closedError(this.#options.store.dir);
    const delivery = this.#deliveries.get(queue) ?? new Delivery(this.#options, queue, member);
    this.#deliveries.set(queue, delivery);
    delivery.add(consumer);
    return {
      resume: (): void => {
        delivery.deliverSoon();
      },
      stop: (): Promise<void> => {
        delivery.remove(consumer);
        return Promise.resolve();
      },
    };
  }

  async *leased(queue: string): AsyncGenerator<Pick<Lease, 'id' | 'bytes'>, void> {
    const messages = await this.#options.store.later((tables) => deliveredMessages(tables, queue));
    for (const { id, bytes } of messages) yield { id: String(id), bytes };
  }

  depth(queue: string): Promise<number> {
    return this.#options.store.later((tables) => sizeOf(tables, buckets.fresh(queue)));
  }

  /** Looks for what other processes have enqueued, released, or held when they died. */
  async poll(): Promise<void> {
    const active = [...this.#deliveries.values()].filter((delivery) => delivery.hasConsumers);
    if (active.length === 0) return;
    await this.#members.removeDead();
    for (const delivery of active) delivery.deliver();
  }

  close(): void {
    this.#state = 'closed';
    for (const delivery of this.#deliveries.values()) delivery.close();
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { isEngineError, type Consumer, type Consumption, type Lease, type Queues } from '@spillway/engine';
import type { ConsumerInfo, StreamInfo } from 'nats';
import type { Gate } from '../gate.ts';
import { isRefusal, nanos, Refusal, type JetStream } from '../jetstream/jetstream.ts';
import type { LeaseRenewer } from '../leases/lease-renewer.ts';
import { Leases } from '../leases/leases.ts';
import { labelOf, tokenOf, type Stream } from '../names.ts';
import { Puller } from './puller.ts';
import { readByGets } from '../jetstream/read-range.ts';

const CONSUMER_ATTEMPTS = 3;
const CONSUMER_ANSWER_MS = 2000;

/** A queue is one subject of a work-queue stream, with one durable consumer that every process pulls from. */
export class NatsQueues implements Queues {
  readonly #jetStream: JetStream;
  readonly #gate: Gate;
  readonly #renewer: LeaseRenewer;
  readonly #stream: Stream;
  readonly #leaseMs: number;
  readonly #leases: Leases;
  readonly #pullers = new Set<Puller>();

  constructor(jetStream: JetStream, gate: Gate, renewer: LeaseRenewer, stream: Stream, leaseMs: number) {
    this.#jetStream = jetStream;
    this.#gate = gate;
    this.#renewer = renewer;
    this.#stream = stream;
    this.#leaseMs = leaseMs;
    this.#leases = new Leases(jetStream, stream.name, renewer.leases);
  }

  async enqueue(queue: string, bytes: Uint8Array): Promise<void> {
    await this.#gate.write(() => this.#jetStream.store(this.#subjectOf(queue), bytes));
  }

  async consume(queue: string, consumer: Consumer): Promise<Consumption> {
    this.#gate.requireOpen();
    await Promise.all([this.#renewer.ready(), this.#prepare(queue)]);
    this.#gate.requireOpen();

    const source = {
      subject: this.#jetStream.subjectOf(`CONSUMER.MSG.NEXT.${this.#pathOf(queue)}`),
      leaseMs: this.#leaseMs,
      restore: (): Promise<void> => this.#prepare(queue),
    };
    const puller = new Puller(this.#jetStream.link, this.#leases, source, consumer);
    this.#pullers.add(puller);
    puller.resume();
    return {
      resume: () => puller.resume(),
      stop: () => puller.stop().then(() => void this.#pullers.delete(puller)),
    };
  }

  /** Acknowledged messages are deleted, so those that remain below the consumer's mark are the leased ones. */
  async *leased(queue: string): AsyncGenerator<Pick<Lease, 'id' | 'bytes'>> {
    this.#gate.requireOpen();
    const to = (await this.#infoOf(queue))?.delivered.stream_seq ?? 0;
    const range = { stream: this.#stream.name, filter: this.#subjectOf(queue), from: 1, to };
    for await (const { sequence, bytes } of readByGets(this.#jetStream, range)) yield { id: String(sequence), bytes };
  }

  async depth(queue: string): Promise<number> {
    this.#gate.requireOpen();
    const consumer = await this.#infoOf(queue);
    if (consumer) return consumer.num_pending;
    const subject = this.#subjectOf(queue);
    const info = await this.#jetStream.call<StreamInfo>(`STREAM.INFO.${this.#stream.name}`, {
      subjects_filter: subject,
    });
    return info.state.subjects?.[subject] ?? 0;
  }

  async stopPulling(): Promise<void> {
    await Promise.all([...this.#pullers].map((puller) => puller.stop()));
  }

  releaseAll(): Promise<void> {
    return this.#leases.releaseAll();
  }

  /** Tries again, because processes that create the same consumer at once can be refused or left unanswered. */
  async #prepare(queue: string): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        const ackWait = (await this.#infoOf(queue))?.config.ack_wait;
        if (ackWait === nanos(this.#leaseMs)) return;
        if (ackWait !== undefined) {
          const fields = { queue, fromMs: ackWait / 1e6, toMs: this.#leaseMs };
          this.#jetStream.link.logger.warn(fields, 'Changing the length of leases for every worker of this queue');
        }
        await this.#create(queue);
        return;
      } catch (error) {
        if (attempt === CONSUMER_ATTEMPTS || !isEngineError(error, 'unavailable')) throw error;
        await sleep(50 + Math.random() * 100);
      }
    }
  }

  async #create(queue: string): Promise<void> {
    const config = {
      durable_name: labelOf(queue),
      filter_subject: this.#subjectOf(queue),
      deliver_policy: 'all',
      ack_policy: 'explicit',
      ack_wait: nanos(this.#leaseMs),
      max_deliver: -1,
      // The default caps live messages for the whole cluster. Each worker's pulls bound its own.
      max_ack_pending: -1,
      max_waiting: 65_536,
    };
    const request = { stream_name: this.#stream.name, config };
    await this.#jetStream.call(`CONSUMER.DURABLE.CREATE.${this.#pathOf(queue)}`, request, CONSUMER_ANSWER_MS);
  }

  async #infoOf(queue: string): Promise<ConsumerInfo | undefined> {
    try {
      return await this.#jetStream.call(`CONSUMER.INFO.${this.#pathOf(queue)}`, undefined, CONSUMER_ANSWER_MS);
    } catch (error) {
      if (isRefusal(error, Refusal.consumerNotFound)) return undefined;
      throw error;
    }
  }

  #subjectOf(queue: string): string {
    return this.#stream.prefix + tokenOf(queue);
  }

  #pathOf(queue: string): string {
    return `${this.#stream.name}.${labelOf(queue)}`;
  }
}

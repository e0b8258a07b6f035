import type { Bus, Receiver } from '@spillway/engine';
import type { Msg } from 'nats';
import type { Gate } from '../gate.ts';
import { ANSWER_MS, NO_BYTES, type Link } from '../connection/link.ts';
import { tokenOf } from '../names.ts';
import { LINGER_MS, noticeIn, type Parcels } from './parcels.ts';
import { succeedsWithin } from '../waiting.ts';

function ignore(): void {}

/** Core NATS. A message that does not fit travels as a parcel, and smaller ones sent after it may arrive first. */
export function natsBus(link: Link, gate: Gate, parcels: Parcels, prefix: string): Bus {
  function send(subject: string, bytes: Uint8Array, lingerMs: number): void {
    if (bytes.length <= link.maxBytes) return link.publish(subject, bytes);
    if (!link.isConnected) return;
    const { address, notice } = parcels.hold(bytes, lingerMs);
    link.publish(subject, NO_BYTES, address, notice);
  }

  function publish(subject: string, bytes: Uint8Array): void {
    if (gate.isOpen) send(prefix + tokenOf(subject), bytes, LINGER_MS);
  }

  async function requestLarge(subject: string, bytes: Uint8Array, timeoutMs: number): Promise<Msg> {
    const { address, notice } = parcels.hold(bytes, LINGER_MS, Infinity);
    try {
      return await link.request(subject, NO_BYTES, timeoutMs, notice);
    } finally {
      parcels.discard(address);
    }
  }

  function deliver(message: Msg, receive: Receiver): void {
    const notice = noticeIn(message);
    const replyTo = message.reply;
    const reply = replyTo && replyTo !== notice?.address ? (bytes: Uint8Array) => send(replyTo, bytes, 0) : ignore;
    if (!notice) return receive(message.data, reply);
    parcels
      .collect(notice)
      .then((bytes) => receive(bytes, reply))
      .catch((error: unknown) => link.logger.warn({ err: error }, 'A large message was not delivered'));
  }

  return {
    publish,
    broadcast: publish,

    async request(subject, bytes, timeoutMs) {
      gate.requireOpen();
      const target = prefix + tokenOf(subject);
      const answer = await (bytes.length <= link.maxBytes
        ? link.request(target, bytes, timeoutMs)
        : requestLarge(target, bytes, timeoutMs));
      const notice = noticeIn(answer);
      return notice ? parcels.collect(notice) : answer.data;
    },

    subscribe(subject, receive, group) {
      gate.requireOpen();
      const queue = group === undefined ? undefined : tokenOf(group);
      const subscription = link.subscribe(prefix + tokenOf(subject), (message) => deliver(message, receive), queue);
      return { stop: () => void link.drain(subscription) };
    },

    async flush() {
      gate.requireOpen();
      await succeedsWithin(parcels.collected(), ANSWER_MS);
      await link.flush();
    },
  };
}

import { EngineError } from '@spillway/engine';
import type { ConsumerInfo, Msg } from 'nats';
import { deliveryOf, nanos, type JetStream, type Stored } from './jetstream.ts';
import { ANSWER_MS, type Link } from '../connection/link.ts';
import { succeedsWithin } from '../waiting.ts';

export interface Range {
  readonly stream: string;
  readonly filter: string;
  /** Both ends are included. */
  readonly from: number;
  readonly to: number;
}

/** A get is one round trip; a consumer costs about as much as this many, and more on a cluster. */
const GETS_BEFORE_CONSUMER = 16;
const PAGE_MESSAGES = 512;
const PAGE = Buffer.from(JSON.stringify({ batch: PAGE_MESSAGES, max_bytes: 4 * 1024 * 1024, no_wait: true }));

/** Reads in order, with a round trip for each message. Work queues allow no other way. */
export async function* readByGets(jetStream: JetStream, range: Range): AsyncGenerator<Stored> {
  for (let next = range.from; next <= range.to;) {
    const stored = await jetStream.get(range.stream, { seq: next, next_by_subj: range.filter });
    if (!stored || stored.sequence > range.to) return;
    yield stored;
    next = stored.sequence + 1;
  }
}

/**
 * Reads in order: a short range by gets, a long one through a temporary consumer. Only a get, which the leader answers,
 * may say that the range has ended early, so a consumer that lags, expires or loses a message does no harm.
 */
export async function* readRange(jetStream: JetStream, range: Range): AsyncGenerator<Stored> {
  let from = range.from;
  while (from <= range.to) {
    let gets = 0;
    for await (const stored of readByGets(jetStream, { ...range, from })) {
      yield stored;
      from = stored.sequence + 1;
      if (++gets === GETS_BEFORE_CONSUMER) break;
    }
    if (gets < GETS_BEFORE_CONSUMER || from > range.to) return;
    for await (const stored of readByConsumer(jetStream, { ...range, from })) {
      yield stored;
      from = stored.sequence + 1;
    }
  }
}

async function* readByConsumer(jetStream: JetStream, { stream, filter, from, to }: Range): AsyncGenerator<Stored> {
  const config = {
    filter_subject: filter,
    deliver_policy: 'by_start_sequence',
    opt_start_seq: from,
    ack_policy: 'none',
    inactive_threshold: nanos(30_000),
    mem_storage: true,
    num_replicas: 1,
  };
  // A cluster may place it on a server that has just died, and then never answers.
  const consumer = await jetStream
    .call<ConsumerInfo>(`CONSUMER.CREATE.${stream}`, { stream_name: stream, config }, 1000)
    .catch(() => undefined);
  if (!consumer) return;
  const subject = jetStream.subjectOf(`CONSUMER.MSG.NEXT.${stream}.${consumer.name}`);
  try {
    for (let expected = 1; ;) {
      const page = await jetStream.paging(() => fetchPage(jetStream.link, subject)).catch(() => []);
      if (page.length === 0) return;
      for (const message of page) {
        const { streamSequence, consumerSequence, pending } = deliveryOf(message.reply ?? '');
        if (consumerSequence !== expected++ || streamSequence > to) return;
        yield { subject: message.subject, sequence: streamSequence, bytes: message.data };
        if (pending === 0 || streamSequence === to) return;
      }
    }
  } finally {
    jetStream.call(`CONSUMER.DELETE.${stream}.${consumer.name}`).catch(() => {});
  }
}

async function fetchPage(link: Link, subject: string): Promise<Msg[]> {
  const page: Msg[] = [];
  const inbox = link.newInbox();
  let end: () => void;
  const ended = new Promise<void>((resolve) => (end = resolve));
  const subscription = link.subscribe(inbox, (message) => {
    if (!message.reply || page.push(message) === PAGE_MESSAGES || deliveryOf(message.reply).pending === 0) end();
  });
  link.publish(subject, PAGE, inbox);
  const isAnswered = await succeedsWithin(ended, ANSWER_MS);
  subscription.unsubscribe();
  if (!isAnswered && page.length === 0) throw new EngineError('unavailable', `No answer came from ${subject} in time.`);
  return page;
}

/**
 * The port between the runtime and whatever moves and stores its bytes.
 *
 * Names (subjects, groups, queues, logs, owners, keys) are any non-empty text of up to 512 UTF-8 bytes; an engine encodes
 * them as its medium needs, and none is a wildcard. Bytes handed to an engine are not changed afterwards, and bytes that it
 * returns are the caller's to keep. A call that cannot reach the store rejects with an `EngineError` in bounded time.
 */
export interface Engine {
  readonly bus: Bus;
  readonly queues: Queues;
  readonly logs: Logs;
  readonly blobs: Blobs;
  readonly indexes: Indexes;
  readonly presence: Presence;
  readonly clock: StoreClock;
  /** The most that a log record, a queue message or an index entry may hold. Bus messages and blobs have no limit. */
  readonly maxRecordBytes: number;
  /** Whether `publish` and `request` reach other processes. */
  readonly clustered: boolean;
  /**
   * The share of its capacity that the fullest part of the store uses, from 0 to 1. At 1, writes reject with `full`.
   * With `'maxBytes'`, only the namespace's own limit counts, and not a disk or an account, which others may be filling.
   */
  fullness(only?: 'maxBytes'): Promise<number>;
  /**
   * Calls `listener` when this process has reconnected, or has found that the store was replaced. Bus messages may have been
   * missed, and the store may be empty or an older copy, in which sequences that this process knows are used again. After
   * a reconnection, it is called before any call of this process reaches the store.
   */
  onReconnect(listener: () => void): Subscription;
  /** Finishes pending writes, hands back unsettled leases, and leaves nothing that keeps the process alive. */
  close(): Promise<void>;
}

/** The one clock that all processes of a store compare their dates on, whatever their own machines say. */
export interface StoreClock {
  /** In epoch milliseconds. When the store's clock is set, this follows within seconds. */
  date(): number;
  /** Has `date` follow now. */
  check(): Promise<void>;
}

/** Messages that are not stored. Each is delivered at most once, in no promised order, and never inside the call that sent it. */
export interface Bus {
  publish(subject: string, bytes: Uint8Array): void;
  /** As `publish`, for rare, small messages: it reaches other processes on every engine. */
  broadcast(subject: string, bytes: Uint8Array): void;
  /** Rejects with `noResponders` at once if nobody subscribes, or with `unavailable` after `timeoutMs`. */
  request(subject: string, bytes: Uint8Array, timeoutMs: number): Promise<Uint8Array>;
  /** Subscribers that share a `group` get each message once between them. */
  subscribe(subject: string, receive: Receiver, group?: string): Subscription;
  /** Resolves when earlier subscriptions are in force and earlier messages have left this process. */
  flush(): Promise<void>;
}

/** `reply` does nothing unless the message is a request. */
export type Receiver = (bytes: Uint8Array, reply: (bytes: Uint8Array) => void) => void;

export interface Subscription {
  /** Takes no new messages. Those already on their way to this subscriber may still be delivered. */
  stop(): void;
}

/** Stored messages, each delivered to one consumer at a time until it is acknowledged. */
export interface Queues {
  /** Resolves once the message is stored. */
  enqueue(queue: string, bytes: Uint8Array): Promise<void>;
  /** Delivers messages, oldest first, while `consumer.hasRoom()`. Resolves once the queue is being read. */
  consume(queue: string, consumer: Consumer): Promise<Consumption>;
  /** The messages that have been delivered, to any process, and not yet acknowledged. It may name a few more. */
  leased(queue: string): AsyncIterable<Pick<Lease, 'id' | 'bytes'>>;
  /** How many messages have never been delivered. It is cheap at any depth. */
  depth(queue: string): Promise<number>;
}

export interface Consumer {
  /** Asked before each pull. A few messages that were already asked for may arrive after it turns false. */
  hasRoom(): boolean;
  receive(lease: Lease): void;
}

export interface Consumption {
  /** Says that `hasRoom` may have turned true. */
  resume(): void;
  /** After this resolves, `receive` is not called again. Leases already delivered stay held. */
  stop(): Promise<void>;
}

/**
 * The engine renews a lease until it is settled by one of the three calls, also while a handler blocks the main thread.
 * If this process dies, or on a cluster freezes or is cut off, the message is delivered again. Only the first call has any effect.
 *
 * A process is cut off while its own calls cannot reach the server, or the answers cannot reach it: a link that works one way
 * counts as none. A quarter of a lease later, at most, its leases are no longer renewed, so they run out within 1.25 leases.
 * Renewals go on when it is back in touch. A settlement made meanwhile may be lost, and never touches another message.
 */
export interface Lease {
  /** The same for every delivery of one message, and different for every other message. */
  readonly id: string;
  readonly bytes: Uint8Array;
  /** Deletes the message. */
  ack(): void;
  /** Has the message delivered again, after `delayMs`. It is for short waits: each such message may slow its queue. */
  release(delayMs: number): void;
  /** Stops renewing and sends nothing: for a holder that has been replaced, whose word would harm its successor. */
  forget(): void;
}

export interface LogRecord {
  /** Positive and rising within a log, with gaps. */
  readonly sequence: number;
  readonly bytes: Uint8Array;
}

/** Append-only logs. Reads are never stale: they see every append that has resolved, in any process. */
export interface Logs {
  /**
   * Resolves with the new record's sequence once it would survive the death of this process. With `expected` (0 for an
   * empty log), rejects with `conflict` unless that is the last sequence. After `unavailable`, it may or may not be stored.
   */
  append(log: string, bytes: Uint8Array, expected?: number): Promise<number>;
  /** The records after sequence `after`, in order, at least up to the last one stored when the call was made. */
  read(log: string, after: number): AsyncIterable<LogRecord>;
  last(log: string): Promise<LogRecord | undefined>;
  /** With `upTo`, the sequence of one of its records, later records stay. */
  remove(log: string, upTo?: number): Promise<void>;
}

/** Immutable values of any size. A name is used for one content only, so a `put` can be repeated. */
export interface Blobs {
  put(owner: string, name: string, bytes: Uint8Array): Promise<void>;
  /** Rejects with `missing` unless the whole blob is there. */
  get(owner: string, name: string): Promise<Uint8Array>;
  /** Stores a blob that is only read with `getPiece`. */
  putPieces(owner: string, name: string, pieces: readonly Uint8Array[]): Promise<void>;
  /** Reads one piece, and nothing else. `from` and `to` are its bounds, with the pieces laid end to end. It rejects as `get` does. */
  getPiece(owner: string, name: string, from: number, to: number): Promise<Uint8Array>;
  remove(owner: string): Promise<void>;
}

export interface IndexEntry {
  readonly key: string;
  /** Rises with every `put` to the index. */
  readonly position: number;
  readonly bytes: Uint8Array;
}

export type IndexName = 'runs' | 'delayed' | 'letters' | 'causes' | 'losses' | 'activity' | 'aside';

/** The latest value of each key, in the order of writing. */
export interface Indexes {
  put(index: IndexName, key: string, bytes: Uint8Array): Promise<void>;
  remove(index: IndexName, key: string): Promise<void>;
  /** Newest first, from below position `before`. Reads lazily: the first entries of a huge index come quickly. */
  scan(index: IndexName, before?: number): AsyncIterable<IndexEntry>;
  /** How many keys it has. It is cheap at any size. */
  size(index: IndexName): Promise<number>;
}

/**
 * `gone`: the server has no connection to it. It has exited or, on a cluster, may be about to reconnect: only time tells which.
 * `silent`: no answer in time, as from a frozen or cut-off process. For a while after this process has reconnected, others may
 * be on their way back too, and are `silent` rather than `gone`.
 */
export type Liveness = 'alive' | 'gone' | 'silent';

/**
 * Which workers exist, in any process. A worker stays `alive` while a handler blocks its main thread. One that is cut off (see
 * `Lease`) stops being `alive` and listed when its renewals stop, and is both again once it is back in touch.
 */
export interface Presence {
  /** Makes `worker` known, with a description, until the engine closes. */
  announce(worker: string, bytes: Uint8Array): Promise<void>;
  /** Rejects with `unavailable` if it is this process that is cut off. */
  probe(worker: string): Promise<Liveness>;
  /** The descriptions of the workers that are alive. It may stop early once it has one that `suffices`. */
  list(suffices?: (description: Uint8Array) => boolean): Promise<Uint8Array[]>;
}

/** `damaged`: what was read is not what was written, or a part of it has gone. Asking again will not help. */
export type EngineErrorCode = 'conflict' | 'noResponders' | 'unavailable' | 'missing' | 'damaged' | 'full' | 'closed';

export class EngineError extends Error {
  override readonly name = 'EngineError';
  readonly code: EngineErrorCode;

  constructor(code: EngineErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function isEngineError(error: unknown, code: EngineErrorCode): error is EngineError {
  return error instanceof EngineError && error.code === code;
}

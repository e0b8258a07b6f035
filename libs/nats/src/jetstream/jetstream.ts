import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError, isEngineError, type EngineErrorCode } from '@spillway/engine';
import type { ApiError, Msg, MsgHdrs, MsgHdrsImpl, StreamInfo } from 'nats';
import { ANSWER_MS, header, NO_BYTES, type Link } from '../connection/link.ts';
import { WHEN_FULL, type Quota } from '../streams/quota.ts';
import { turnsFor, type InTurn } from './turns.ts';

/** The server's error numbers. */
export const Refusal = {
  accountFull: 10002,
  noPeers: 10005,
  notClustered: 10010,
  consumerNotFound: 10014,
  serverFull: 10023,
  messageNotFound: 10037,
  notEnabledForAccount: 10039,
  sequenceNotFound: 10043,
  storageFull: 10047,
  deleteFailed: 10057,
  streamNameInUse: 10058,
  streamNotFound: 10059,
  wrongStream: 10060,
  wrongLastSequence: 10071,
  notEnabled: 10076,
  storeFailed: 10077,
  maxBytesRequired: 10113,
  maxBytesTooHigh: 10122,
  writeInFlight: 10164,
} as const;

/** A cluster can leave a request unanswered while another process creates the same stream, so ask again soon. */
export const SETUP_ANSWER_MS = 2000;
const DIRECT_ANSWER_MS = 2000;
const READS_BEFORE_DAMAGED = 5;
const ENVELOPE_BYTES = 1024;
const PAGES_IN_FLIGHT = 4;
const GET_BYTES_IN_FLIGHT = 24 * 1024 * 1024;

export interface Stored {
  readonly subject: string;
  readonly sequence: number;
  readonly bytes: Uint8Array;
}

interface Selector {
  readonly seq?: number;
  readonly next_by_subj?: string;
  readonly last_by_subj?: string;
}

interface MessageResponse {
  readonly message: { readonly subject: string; readonly seq: number; readonly data?: string; readonly hdrs?: string };
}

/** What the server said, if `error` is its refusal of a call. */
export function refusalIn(error: unknown): ApiError | undefined {
  const cause = error instanceof EngineError ? error.cause : undefined;
  return typeof cause === 'object' && cause !== null && 'description' in cause ? (cause as ApiError) : undefined;
}

export function isRefusal(error: unknown, ...numbers: number[]): boolean {
  return numbers.includes(refusalIn(error)?.err_code ?? 0);
}

/** JetStream's wire API. The client's wrapper adds its own timers, retries and checks to every call. */
export class JetStream {
  readonly link: Link;
  /** Without one, calls go to the JetStream of the server that we are connected to. */
  readonly domain: string | undefined;
  /** Of the servers that hold the streams, or the oldest that they can be. */
  version = '0';
  /** Whether the streams are in a domain, named by us or not, and so may be read from a leaf node. */
  isInDomain = false;
  /** By the prefix of their stream's subjects. Most streams need none. */
  readonly quotas = new Map<string, Quota>();
  /** For pages of records, so that many readers together stay well below the 64 MB at which the server cuts us off. */
  readonly paging: InTurn = turnsFor(PAGES_IN_FLIGHT);
  /** Called when a write is refused because the server, rather than a stream or the account, has no room. */
  onServerFull: () => void = () => undefined;
  private readonly getting: InTurn;

  constructor(link: Link, domain?: string) {
    this.link = link;
    this.domain = domain;
    this.getting = turnsFor(Math.floor(GET_BYTES_IN_FLIGHT / link.maxBytes));
  }

  /**
   * The most that one stored message may carry. A get answers in Base64, and a leaf node drops its link to the hub if
   * that answer is over its `max_payload`.
   */
  get maxBytes(): number {
    return this.isInDomain ? Math.floor(this.link.maxBytes * 0.75) - ENVELOPE_BYTES : this.link.maxBytes;
  }

  subjectOf(endpoint: string): string {
    return this.domain === undefined ? `$JS.API.${endpoint}` : `$JS.${this.domain}.API.${endpoint}`;
  }

  call<Response>(endpoint: string, body?: object, timeoutMs: number = ANSWER_MS): Promise<Response> {
    const bytes = body ? Buffer.from(JSON.stringify(body)) : NO_BYTES;
    return this.link
      .request(this.subjectOf(endpoint), bytes, timeoutMs)
      .then(responseIn, unanswered) as Promise<Response>;
  }

  /** Resolves with the stored message's sequence. */
  store(subject: string, bytes: Uint8Array, headers?: MsgHdrs): Promise<number> {
    if (bytes.length > this.maxBytes) {
      return Promise.reject(new RangeError(`A record of ${bytes.length} bytes is over ${this.maxBytes}.`));
    }
    const send = (): Promise<number> =>
      this.link.request(subject, bytes, ANSWER_MS, headers).then(this.sequenceIn, unanswered);
    for (const [prefix, quota] of this.quotas) {
      if (subject.startsWith(prefix)) return quota.write(subject.length + bytes.length, send);
    }
    return send();
  }

  /** Stores nothing. Rejects with `wrongStream` if a stream, in any domain, takes this subject. */
  async requireUnclaimed(subject: string): Promise<void> {
    const refusedByAll = header('Nats-Expected-Stream', 'spillway_none');
    await this.link
      .request(subject, NO_BYTES, SETUP_ANSWER_MS, refusedByAll)
      .then(responseIn)
      .catch((error: unknown) => {
        if (isRefusal(error, Refusal.wrongStream)) throw error;
      });
  }

  /**
   * The message of a subject that is only ever given one. Any replica may answer, with bytes instead of Base64 in JSON.
   * One that does not have it may only be behind, so then the leader is asked.
   */
  getImmutable(stream: string, subject: string): Promise<{ bytes: Uint8Array; headers: string } | undefined> {
    return this.link.request(this.subjectOf(`DIRECT.GET.${stream}.${subject}`), NO_BYTES, DIRECT_ANSWER_MS).then(
      ({ data, headers }) => ({ bytes: data, headers: (headers as MsgHdrsImpl).toString() }),
      () => this.last(stream, subject),
    );
  }

  /** The last message of a subject with no wildcard. Rejects with `damaged` if the server has one that it cannot read. */
  async last(stream: string, subject: string): Promise<(Stored & { readonly headers: string }) | undefined> {
    // The server answers "not found" for a message that fails its checksum, but goes on counting it. So does a write or
    // a removal between the two questions, which is why they are repeated.
    for (let attempt = 0; attempt < READS_BEFORE_DAMAGED; attempt++) {
      if (attempt > 1) await sleep(10 * 2 ** attempt);
      const stored = await this.get(stream, { last_by_subj: subject });
      if (stored) return stored;
      const { state } = await this.call<StreamInfo>(`STREAM.INFO.${stream}`, { subjects_filter: subject });
      if (!state.subjects?.[subject]) return undefined;
    }
    throw new EngineError(
      'damaged',
      `${this.link.place} has a message for ${subject} in the stream ${stream}, but cannot read it. ` +
        "Check the server's disk, and restore the stream from a backup or another replica.",
    );
  }

  /** Asks the stream's leader, since a direct get may be answered by a replica that is behind. */
  get(stream: string, selector: Selector): Promise<(Stored & { readonly headers: string }) | undefined> {
    return this.getting(async () => {
      try {
        const { message } = await this.call<MessageResponse>(`STREAM.MSG.GET.${stream}`, selector);
        const bytes = Buffer.from(message.data ?? '', 'base64');
        return { subject: message.subject, sequence: message.seq, bytes, headers: atob(message.hdrs ?? '') };
      } catch (error) {
        // Caught inside its turn, or the gets that wait behind it would be given the same answer.
        if (isRefusal(error, Refusal.messageNotFound)) return undefined;
        throw error;
      }
    });
  }

  private readonly sequenceIn = (message: Msg): number => {
    try {
      return (responseIn(message) as { seq: number }).seq;
    } catch (error) {
      if (isRefusal(error, Refusal.serverFull, Refusal.storageFull)) this.onServerFull();
      throw error;
    }
  };
}

function responseIn(message: Msg): object {
  const response = JSON.parse(message.string()) as { readonly error?: ApiError };
  const { error } = response;
  if (!error) return response;
  const code = codeOf(error);
  const fix = code === 'full' ? ` ${WHEN_FULL}` : '';
  throw new EngineError(code, `JetStream refused: ${error.description}.${fix}`, { cause: error });
}

function unanswered(error: unknown): never {
  if (!isEngineError(error, 'noResponders')) throw error;
  throw new EngineError('unavailable', 'JetStream is not answering; it may be starting or electing a leader.', {
    cause: error,
  });
}

function codeOf({ err_code, description }: ApiError): EngineErrorCode {
  switch (err_code) {
    case Refusal.wrongLastSequence:
      return 'conflict';
    case Refusal.accountFull:
    case Refusal.serverFull:
    case Refusal.storageFull:
      return 'full';
    case Refusal.storeFailed:
      return /maximum|no space/.test(description) ? 'full' : 'unavailable';
    default:
      return 'unavailable';
  }
}

export interface Delivery {
  readonly streamSequence: number;
  readonly consumerSequence: number;
  /** When the stream took the message, in epoch milliseconds. */
  readonly storedAt: number;
  /** How many more messages the consumer had to deliver. */
  readonly pending: number;
}

/** Reads an ack subject, in the short form or the one that starts with a domain and an account. */
export function deliveryOf(ackSubject: string): Delivery {
  const tokens = ackSubject.split('.');
  const at = tokens.length === 9 ? 5 : 7;
  return {
    streamSequence: Number(tokens[at]),
    consumerSequence: Number(tokens[at + 1]),
    storedAt: Number(tokens[at + 2]?.slice(0, -6)),
    pending: Number(tokens[at + 3]),
  };
}

export function nanos(ms: number): number {
  return Math.round(ms * 1e6);
}

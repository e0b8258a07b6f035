import { UsageError } from '@spillway/base';
import type { StreamConfig, StreamInfo } from 'nats';
import { capacityOf, isNoted, limitFor } from './capacity.ts';
import { isRefusal, Refusal, SETUP_ANSWER_MS, type JetStream } from '../jetstream/jetstream.ts';
import type { Names, StreamKind } from '../names.ts';

interface Shape {
  /** Its part of the namespace's `maxBytes`. */
  readonly share: number;
  readonly retention: 'limits' | 'workqueue';
  readonly perSubject: 1 | -1;
}

// Each index has a stream to itself, so that scanning a small one never wades through a large one.
const SHAPES: Record<StreamKind, Shape> = {
  logs: { share: 0.4, retention: 'limits', perSubject: -1 },
  blobs: { share: 0.4, retention: 'limits', perSubject: 1 },
  queues: { share: 0.03, retention: 'workqueue', perSubject: -1 },
  runs: { share: 0.05, retention: 'limits', perSubject: 1 },
  delayed: { share: 0.03, retention: 'limits', perSubject: 1 },
  letters: { share: 0.02, retention: 'limits', perSubject: 1 },
  causes: { share: 0.03, retention: 'limits', perSubject: 1 },
  losses: { share: 0.02, retention: 'limits', perSubject: 1 },
  activity: { share: 0.01, retention: 'limits', perSubject: 1 },
  aside: { share: 0.01, retention: 'limits', perSubject: 1 },
};
export const KINDS = Object.keys(SHAPES) as StreamKind[];

export interface StreamPlan {
  /** Of the servers that hold the stream. */
  readonly version: string;
  /** For a stream that is missing. A capacity of -1 is none. */
  readonly initial: { readonly replicas: number; readonly capacity: number };
  /** For a stream that exists. What is left out stays as it is. */
  readonly change: { readonly replicas?: number; readonly capacity?: number };
}

export function capacityFor(kind: StreamKind, maxBytes: number | undefined): number | undefined {
  return maxBytes === undefined ? undefined : Math.floor(maxBytes * SHAPES[kind].share);
}

/**
 * Creates the stream if it is missing, and undoes any setting that would discard its messages. Any number of processes
 * may do so at once. Rejects with a `UsageError` if such a setting cannot be changed.
 */
export async function ensureStream(
  jetStream: JetStream,
  names: Names,
  kind: StreamKind,
  { version, initial, change }: StreamPlan,
): Promise<StreamInfo> {
  const { name, prefix } = names.stream(kind);
  const { place, logger } = jetStream.link;
  const ask = (verb: string, body?: object): Promise<StreamInfo> =>
    jetStream.call(`STREAM.${verb}.${name}`, body, SETUP_ANSWER_MS);
  const fixed = { retention: SHAPES[kind].retention, storage: 'file' };
  const required = {
    discard: 'new',
    max_age: 0,
    max_msgs: -1,
    max_msgs_per_subject: SHAPES[kind].perSubject,
    // A direct get may be stale, which matters to all but blobs. Where it is off, 2.9 leaves one unanswered.
    ...(kind === 'blobs' && { allow_direct: true }),
  };

  const found = await ask('INFO').catch(async (error: unknown) => {
    if (!isRefusal(error, Refusal.streamNotFound)) throw error;
    // A server refuses an overlap only in its own domain. Across a leaf node, two streams would both store each write.
    await jetStream.requireUnclaimed(`${prefix}probe`);
    // With `max_bytes`, the server checks that it has the room. Where that limit is not safe, it is lifted below.
    const size = { max_bytes: initial.capacity, num_replicas: initial.replicas };
    const subjects = [`${prefix}>`];
    return ask('CREATE', { name, subjects, ...fixed, ...required, ...size });
  });
  const { config } = found;

  const unfit = differences(config, { ...fixed, ...ifSet(config, { persist_mode: 'default', sealed: false }) });
  if (unfit.length > 0) {
    throw new UsageError(
      `${place}: the stream ${name} has ${unfit.join(' and ')}, which cannot be changed and does not keep every write. ` +
        'Use another namespace, or delete the stream if nothing in it is needed.',
    );
  }

  const replicas = change.replicas ?? config.num_replicas;
  const isLimitKept = change.capacity === undefined && isNoted(config) && config.max_bytes < 0;
  const limit = isLimitKept ? {} : limitFor(change.capacity ?? capacityOf(config), replicas, version, found);
  const repairs = { ...required, ...ifSet(config, { discard_new_per_subject: false, no_ack: false }) };
  const wanted = { ...repairs, ...limit, num_replicas: replicas };
  if (differences(config, wanted).length === 0) return found;

  const updated = await ask('UPDATE', { ...config, ...wanted });
  const undone = differences(config, repairs);
  if (undone.length > 0) logger.warn({ stream: name, undone }, 'Undid settings of a stream that would lose its data');
  return updated;
}

/** Each setting of `config` that is not as wanted, as `name: value`. */
function differences(config: StreamConfig, wanted: object): string[] {
  const settings = new Map<string, unknown>(Object.entries(config));
  return Object.entries(wanted)
    .filter(([name, value]) => settings.get(name) !== value)
    .map(([name]) => `${name}: ${JSON.stringify(settings.get(name))}`);
}

/** The server leaves some settings out of its answers while they have their default. */
function ifSet(config: StreamConfig, defaults: object): object {
  return Object.fromEntries(Object.entries(defaults).filter(([name]) => name in config));
}

import { isDeepStrictEqual } from 'node:util';
import type { StreamInfo } from 'nats';
import { isRefusal, Refusal, type JetStream } from './jetstream.ts';
import type { Names, StreamKind } from './names.ts';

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
  queues: { share: 0.05, retention: 'workqueue', perSubject: -1 },
  runs: { share: 0.05, retention: 'limits', perSubject: 1 },
  letters: { share: 0.02, retention: 'limits', perSubject: 1 },
  causes: { share: 0.04, retention: 'limits', perSubject: 1 },
  losses: { share: 0.02, retention: 'limits', perSubject: 1 },
  activity: { share: 0.01, retention: 'limits', perSubject: 1 },
  aside: { share: 0.01, retention: 'limits', perSubject: 1 },
};
export const KINDS = Object.keys(SHAPES) as StreamKind[];

/** A cluster can leave a request unanswered while another process creates the same stream, so ask again soon. */
const SETUP_ANSWER_MS = 2000;

export interface StreamPlan {
  readonly defaultReplicas: number;
  /** These two also change streams that exist. */
  readonly replicas: number | undefined;
  readonly maxBytes: number | undefined;
}

/** Creates the streams that are missing. Any number of processes may do so at once. */
export async function ensureStreams(jetStream: JetStream, names: Names, plan: StreamPlan): Promise<void> {
  await Promise.all(KINDS.map((kind) => ensureStream(jetStream, names, kind, plan)));
}

async function ensureStream(jetStream: JetStream, names: Names, kind: StreamKind, plan: StreamPlan): Promise<void> {
  const { name, prefix } = names.stream(kind);
  const { share, retention, perSubject } = SHAPES[kind];
  const maxBytes = plan.maxBytes === undefined ? undefined : Math.floor(plan.maxBytes * share);
  // A direct get may be stale, which matters to all but blobs. Where it is off, 2.9 leaves one unanswered.
  const isDirect = kind === 'blobs';
  const ask = (verb: string, body?: object): Promise<StreamInfo> =>
    jetStream.call(`STREAM.${verb}.${name}`, body, SETUP_ANSWER_MS);

  const { config } = await ask('INFO').catch((error: unknown) => {
    if (!isRefusal(error, Refusal.streamNotFound)) throw error;
    return ask('CREATE', {
      name,
      subjects: [`${prefix}>`],
      retention,
      storage: 'file',
      discard: 'new',
      allow_direct: isDirect,
      max_msgs_per_subject: perSubject,
      max_bytes: maxBytes ?? -1,
      num_replicas: plan.replicas ?? plan.defaultReplicas,
    });
  });
  const wanted = {
    ...config,
    max_bytes: maxBytes ?? config.max_bytes,
    num_replicas: plan.replicas ?? config.num_replicas,
    allow_direct: isDirect || config.allow_direct,
  };
  if (!isDeepStrictEqual(wanted, config)) await ask('UPDATE', wanted);
}

import { setTimeout as sleep } from 'node:timers/promises';
import { UsageError } from '@spillway/base';
import type { NatsConnection, StreamInfo } from 'nats';
import { capacityOf, isNoted } from './capacity.ts';
import { reportLost } from './damage.ts';
import type { JetStream } from '../jetstream/jetstream.ts';
import type { Names, StreamKind } from '../names.ts';
import { Quota } from './quota.ts';
import type { Settings } from '../settings.ts';
import { capacityFor, ensureStream, KINDS, type StreamPlan } from './streams.ts';
import { checkGreeter, replicasFor, surveyOf, type Greeter, type Survey } from './survey.ts';
import { verdictOn } from './verdict.ts';
import { isOlder, Version } from '../connection/versions.ts';

/**
 * Makes the namespace ready, waiting out an election, or rejects with a `UsageError`.
 *
 * Only this first time are `maxBytes` and `replicas` applied: later, a newer process may have set others.
 */
export async function provision(
  jetStream: JetStream,
  names: Names,
  connection: NatsConnection,
  settings: Settings,
): Promise<Streams> {
  const { link } = jetStream;
  const server = connection.info;
  if (!server) throw new UsageError(`${link.place}: the connection was lost as it opened. Check the server's log.`);
  checkGreeter(jetStream, server, settings.replicas);

  const streams = new Streams(jetStream, names, settings, () => connection.info ?? server);
  const startedAt = performance.now();
  for (;;) {
    try {
      await streams.setUp();
      break;
    } catch (error) {
      const verdict = verdictOn(error, jetStream, settings, performance.now() - startedAt);
      if (verdict) throw verdict;
      await sleep(50 + Math.random() * 100);
    }
  }
  await streams.reportLosses();
  if (isOlder(jetStream.version, Version.syncs)) {
    link.logger.warn(
      { version: jetStream.version },
      'This nats-server acknowledges writes before they are on disk, so a power cut can lose them. ' +
        'Upgrade it, and set "sync_interval: always" in its jetstream block.',
    );
  }
  return streams;
}

/** A stream as it was last seen, and as it is now. */
export interface Sighting {
  readonly kind: StreamKind;
  readonly before: StreamInfo;
  readonly now: StreamInfo;
}

/** A namespace's streams, and what was last seen of each. */
export class Streams {
  readonly #jetStream: JetStream;
  readonly #names: Names;
  readonly #settings: Settings;
  readonly #server: () => Greeter;
  readonly #seen = new Map<StreamKind, StreamInfo>();

  constructor(jetStream: JetStream, names: Names, settings: Settings, server: () => Greeter) {
    this.#server = server;
    this.#jetStream = jetStream;
    this.#names = names;
    this.#settings = settings;
  }

  /** Whether no log had ever been written to when the streams were last seen. */
  get isUnused(): boolean {
    return this.#seen.get('logs')?.state.last_seq === 0;
  }

  async setUp(): Promise<void> {
    const server = this.#server();
    const { replicas, maxBytes } = this.#settings;
    const survey = await surveyOf(this.#jetStream, server);
    const initialReplicas = await replicasFor(this.#jetStream, server, survey, replicas);
    await Promise.all(
      KINDS.map(async (kind) => {
        const capacity = capacityFor(kind, maxBytes);
        const initial = { replicas: initialReplicas, capacity: capacity ?? -1 };
        this.#seen.set(kind, await this.#ensure(kind, survey, { initial, change: { replicas, capacity } }));
      }),
    );
  }

  /** A stream that has gone is made again as it was last seen. One that fails does not keep the others from `onSeen`. */
  async check(onSeen: (sighting: Sighting) => void): Promise<void> {
    const survey = await surveyOf(this.#jetStream, this.#server());
    const checks = [...this.#seen].map(async ([kind, before]) => {
      const initial = { replicas: before.config.num_replicas, capacity: capacityOf(before.config) };
      const now = await this.#ensure(kind, survey, { initial, change: {} });
      // Without a leader, a replica that is behind may answer.
      if (now.config.num_replicas > 1 && !now.cluster?.leader) return;
      this.#seen.set(kind, now);
      onSeen({ kind, before, now });
    });
    await Promise.allSettled(checks);
    await Promise.all(checks);
  }

  async reportLosses(): Promise<void> {
    await Promise.all([...this.#seen.values()].map((info) => reportLost(this.#jetStream, info)));
  }

  async #ensure(kind: StreamKind, survey: Survey, plan: Omit<StreamPlan, 'version'>): Promise<StreamInfo> {
    const jetStream = this.#jetStream;
    const { version } = survey;
    const { name, prefix } = this.#names.stream(kind);
    jetStream.version = version;
    jetStream.isInDomain = survey.isInDomain;
    const info = await ensureStream(jetStream, this.#names, kind, { ...plan, version });

    const mindsAccount = survey.hasAccountLimit && isOlder(version, Version.keepsAtLimit);
    if (!mindsAccount && !isNoted(info.config)) jetStream.quotas.delete(prefix);
    else if (!jetStream.quotas.has(prefix)) jetStream.quotas.set(prefix, new Quota(jetStream, name, mindsAccount));
    return info;
  }
}

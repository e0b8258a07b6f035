import { setTimeout as sleep } from 'node:timers/promises';
import { isEngineError, UsageError } from '@spillway/protocol';
import type { NatsConnection, StreamInfo } from 'nats';
import { capacityOf, isNoted } from './capacity.ts';
import { reportLost } from './damage.ts';
import type { JetStream } from './jetstream.ts';
import type { Names, StreamKind } from './names.ts';
import { Quota } from './quota.ts';
import type { Settings } from './settings.ts';
import { capacityFor, ensureStream, KINDS, type StreamPlan } from './streams.ts';
import { checkGreeter, replicasFor, surveyOf, type Greeter, type Survey } from './survey.ts';
import { verdictOn } from './verdict.ts';
import { isOlder, Version } from './versions.ts';

/**
 * Makes the namespace ready, waiting out an election, or rejects with a `UsageError`. Until the link closes, it then
 * checks the streams after each reconnection and once in each lease.
 *
 * Only this first time are `maxBytes` and `replicas` applied: later, a newer process may have set others.
 */
export async function provision(
  jetStream: JetStream,
  names: Names,
  connection: NatsConnection,
  settings: Settings,
): Promise<void> {
  const { link } = jetStream;
  const server = connection.info;
  if (!server) throw new UsageError(`${link.place}: the connection was lost as it opened. Check the server's log.`);
  checkGreeter(jetStream, server, settings.replicas);

  const streams = new Streams(jetStream, names, settings);
  const startedAt = performance.now();
  for (;;) {
    try {
      await streams.setUp(server);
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

  const check = (): void =>
    void streams.check(connection.info ?? server).catch((error: unknown) => {
      if (isEngineError(error, 'closed')) return clearInterval(timer);
      const verdict = verdictOn(error, jetStream, settings, 0);
      if (verdict) link.logger.error({ err: verdict }, 'The streams cannot be kept as they must be');
      else link.logger.debug({ err: error }, 'The streams could not be checked');
    });
  const timer = setInterval(check, Math.max(settings.leaseMs, 1000)).unref();
  link.on('reconnected', () => {
    check();
    void streams.reportLosses();
  });
}

/** A namespace's streams, and what was last seen of each. */
class Streams {
  readonly #jetStream: JetStream;
  readonly #names: Names;
  readonly #settings: Settings;
  readonly #seen = new Map<StreamKind, StreamInfo>();

  constructor(jetStream: JetStream, names: Names, settings: Settings) {
    this.#jetStream = jetStream;
    this.#names = names;
    this.#settings = settings;
  }

  async setUp(server: Greeter): Promise<void> {
    const { replicas, maxBytes } = this.#settings;
    const survey = await surveyOf(this.#jetStream, server);
    const initialReplicas = await replicasFor(this.#jetStream, server, survey, replicas);
    await Promise.all(
      KINDS.map((kind) => {
        const capacity = capacityFor(kind, maxBytes);
        const initial = { replicas: initialReplicas, capacity: capacity ?? -1 };
        return this.#ensure(kind, survey, { initial, change: { replicas, capacity } });
      }),
    );
  }

  /** A stream that has gone is made again as it was last seen. */
  async check(server: Greeter): Promise<void> {
    const survey = await surveyOf(this.#jetStream, server);
    await Promise.all(
      [...this.#seen].map(([kind, { config }]) => {
        const initial = { replicas: config.num_replicas, capacity: capacityOf(config) };
        return this.#ensure(kind, survey, { initial, change: {} });
      }),
    );
  }

  async reportLosses(): Promise<void> {
    await Promise.all([...this.#seen.values()].map((info) => reportLost(this.#jetStream, info)));
  }

  async #ensure(kind: StreamKind, survey: Survey, plan: Omit<StreamPlan, 'version'>): Promise<void> {
    const jetStream = this.#jetStream;
    const { version } = survey;
    const { name, prefix } = this.#names.stream(kind);
    jetStream.version = version;
    jetStream.isInDomain = survey.isInDomain;
    const info = await ensureStream(jetStream, this.#names, kind, { ...plan, version });

    const mindsAccount = survey.hasAccountLimit && isOlder(version, Version.keepsAtLimit);
    if (!mindsAccount && !isNoted(info.config)) jetStream.quotas.delete(prefix);
    else if (!jetStream.quotas.has(prefix)) jetStream.quotas.set(prefix, new Quota(jetStream, name, mindsAccount));
    this.#seen.set(kind, info);
  }
}

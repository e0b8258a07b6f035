import type { Engine } from '@spillway/engine';
import { natsBlobs } from './ports/blobs.ts';
import { natsBus } from './ports/bus.ts';
import { clientOptions, connectFirst, reachableFirst } from './connection/connect.ts';
import { Gate } from './gate.ts';
import { Gauge } from './streams/gauge.ts';
import { natsIndexes } from './ports/indexes.ts';
import { JetStream } from './jetstream/jetstream.ts';
import { LeaseRenewer } from './leases/lease-renewer.ts';
import { ANSWER_MS, Link } from './connection/link.ts';
import { natsLogs } from './ports/logs.ts';
import { Names } from './names.ts';
import { Parcels } from './ports/parcels.ts';
import { natsPresence } from './ports/presence.ts';
import { provision, type Streams } from './streams/provision.ts';
import { NatsQueues } from './ports/queues.ts';
import { ServerDate } from './streams/server-date.ts';
import { settingsFrom, type NatsEngineOptions, type Settings } from './settings.ts';
import { watchStore } from './streams/store-watch.ts';
import { parseConnection } from './connection/urls.ts';
import { succeedsWithin } from './waiting.ts';

/**
 * Connects, and creates the namespace's streams if they are missing. From then on the engine reconnects for ever.
 * Rejects with a `UsageError`, leaving nothing open, if the server cannot be reached, refuses us or will not do.
 */
export async function openNatsEngine(options: NatsEngineOptions): Promise<Engine> {
  const settings = settingsFrom(options);
  const connectionOptions = await reachableFirst(clientOptions(parseConnection(settings.connection)));
  const connection = await connectFirst(connectionOptions);
  const link = new Link(connection, connectionOptions, settings.logger);
  const jetStream = new JetStream(link, settings.jetstreamDomain);
  const names = new Names(settings.namespace);
  const clock = new ServerDate(jetStream, names.stream('aside').name);
  try {
    const streams = await provision(jetStream, names, connection, settings);
    await clock.start();
    return assemble(jetStream, names, streams, clock, new LeaseRenewer(link, connectionOptions, settings), settings);
  } catch (error) {
    await link.close();
    throw error;
  }
}

function assemble(
  jetStream: JetStream,
  names: Names,
  streams: Streams,
  clock: ServerDate,
  renewer: LeaseRenewer,
  settings: Settings,
): Engine {
  const { link } = jetStream;
  const gate = new Gate();
  const gauge = new Gauge(jetStream, names);
  const parcels = new Parcels(link);
  const queues = new NatsQueues(jetStream, gate, renewer, names.stream('queues'), settings.leaseMs);
  const stopWatching = watchStore(jetStream, streams, names, settings);
  let closed: Promise<void> | undefined;

  async function close(): Promise<void> {
    clock.stop();
    stopWatching();
    const parcelsLeft = link.isConnected && succeedsWithin(parcels.collected(), ANSWER_MS);
    await Promise.all([gate.close(), queues.stopPulling(), parcelsLeft]);
    // Only now, so that the next holder sees this one's last writes and no pull of ours takes a message back.
    await queues.releaseAll();
    parcels.discardAll();
    await Promise.all([renewer.close(link.isConnected), link.close()]);
  }

  return {
    bus: natsBus(link, gate, parcels, names.prefix('bus')),
    queues,
    logs: natsLogs(jetStream, gate, names.stream('logs')),
    blobs: natsBlobs(jetStream, gate, names.stream('blobs')),
    indexes: natsIndexes(jetStream, gate, names),
    presence: natsPresence(link, gate, renewer, names.prefix('presence')),
    clock,
    get maxRecordBytes() {
      return jetStream.maxBytes;
    },
    clustered: true,
    async fullness(only) {
      gate.requireOpen();
      return gauge.fullness(only);
    },
    onReconnect(listener) {
      link.on('reconnected', listener);
      return { stop: () => void link.off('reconnected', listener) };
    },
    close: () => (closed ??= close()),
  };
}

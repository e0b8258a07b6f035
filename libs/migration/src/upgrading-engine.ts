import type { Logger } from '@spillway/base';
import type { Bus, Engine, Indexes, Lease, Logs, Presence, Queues, Receiver } from '@spillway/engine';
import { upgradingBlobs } from './blobs.ts';
import { isJournal, upgradeJournal, upgradeLastRecord } from './journals.ts';
import { looksOld, oldContentOf, upgraded, upgradeMessage, upgradeWorkMessage } from './messages.ts';
import { shutOutOldWorkers } from './old-workers.ts';

/**
 * The engine, with whatever Spillway 0.1 stored in format 1 brought to the present format as it is read. No run is rewritten,
 * so there is nothing to interrupt, and old records stay until retention removes them.
 */
export function upgradingEngine(engine: Engine, logger: Logger): Engine {
  return {
    ...engine,
    get maxRecordBytes() {
      return engine.maxRecordBytes;
    },
    bus: withoutOldMessages(engine.bus, logger),
    queues: upgradingQueues(engine.queues),
    logs: upgradingLogs(engine.logs),
    blobs: upgradingBlobs(engine.blobs),
    indexes: upgradingIndexes(engine.indexes),
    presence: upgradingPresence(engine),
  };
}

async function* mapped<Item>(items: AsyncIterable<Item>, upgrade: (item: Item) => Item): AsyncGenerator<Item> {
  for await (const item of items) yield upgrade(item);
}

function upgradingLogs(logs: Logs): Logs {
  return {
    append: (log, bytes, expected) => logs.append(log, bytes, expected),
    read: (log, after) =>
      isJournal(log) ? upgradeJournal(logs.read(log, after), after) : mapped(logs.read(log, after), upgraded),
    last: (log) => logs.last(log).then((record) => record && (isJournal(log) ? upgradeLastRecord : upgraded)(record)),
    remove: (log, upTo) => logs.remove(log, upTo),
  };
}

function upgradingQueues(queues: Queues): Queues {
  const upgradeLease = (lease: Lease): Lease => ({
    id: lease.id,
    bytes: upgradeWorkMessage(lease.bytes),
    ack: () => lease.ack(),
    release: (delayMs) => lease.release(delayMs),
    forget: () => lease.forget(),
  });
  return {
    enqueue: (queue, bytes) => queues.enqueue(queue, bytes),
    consume: (queue, consumer) =>
      queues.consume(queue, {
        hasRoom: () => consumer.hasRoom(),
        receive: (lease) => consumer.receive(looksOld(lease.bytes) ? upgradeLease(lease) : lease),
      }),
    leased: (queue) => mapped(queues.leased(queue), ({ id, bytes }) => ({ id, bytes: upgradeWorkMessage(bytes) })),
    depth: (queue) => queues.depth(queue),
  };
}

function upgradingIndexes(indexes: Indexes): Indexes {
  return {
    put: (index, key, bytes) => indexes.put(index, key, bytes),
    remove: (index, key) => indexes.remove(index, key),
    scan: (index, before) => mapped(indexes.scan(index, before), upgraded),
    size: (index) => indexes.size(index),
  };
}

function upgradingPresence({ presence, logs, clustered }: Engine): Presence {
  return {
    async announce(worker, bytes) {
      await Promise.all([presence.announce(worker, bytes), clustered && shutOutOldWorkers(logs)]);
    },
    probe: (worker) => presence.probe(worker),
    list: async (suffices) =>
      (await presence.list(suffices && ((bytes) => suffices(upgradeMessage(bytes))))).map(upgradeMessage),
  };
}

/** A process of 0.1 could not read an answer, and would ask for the same work again. So its requests are not carried out. */
function withoutOldMessages(bus: Bus, logger: Logger): Bus {
  let hasWarned = false;
  const filtered =
    (receive: Receiver): Receiver =>
    (bytes, reply) => {
      if (!oldContentOf(bytes)) return receive(bytes, reply);
      if (!hasWarned) logger.warn({}, 'A process of Spillway 0.1 is still connected, and gets no answers. Upgrade it.');
      hasWarned = true;
    };
  return {
    publish: (subject, bytes) => bus.publish(subject, bytes),
    broadcast: (subject, bytes) => bus.broadcast(subject, bytes),
    request: (subject, bytes, timeoutMs) => bus.request(subject, bytes, timeoutMs),
    subscribe: (subject, receive, group) => bus.subscribe(subject, filtered(receive), group),
    flush: () => bus.flush(),
  };
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { LogRecord, Logs } from '@spillway/engine';
import type { Gate } from '../gate.ts';
import { isRefusal, Refusal, type JetStream, type Stored } from '../jetstream/jetstream.ts';
import { header } from '../connection/link.ts';
import { tokenOf, type Stream } from '../names.ts';
import { readRange } from '../jetstream/read-range.ts';
import { removeMessages } from '../jetstream/remove.ts';

/** A log is one subject of the stream, and a record's sequence is the stream's. */
export function natsLogs(jetStream: JetStream, gate: Gate, { name: stream, prefix }: Stream): Logs {
  async function appendAfter(subject: string, bytes: Uint8Array, expected: number): Promise<number> {
    const condition = header('Nats-Expected-Last-Subject-Sequence', expected);
    for (let waitMs = 1; ; waitMs *= 2) {
      try {
        return await jetStream.store(subject, bytes, condition);
      } catch (error) {
        // Newer clusters refuse while a rival's write is being replicated. It is a conflict only if that write lands.
        if (!isRefusal(error, Refusal.writeInFlight) || waitMs > 1000) throw error;
        await sleep(waitMs);
      }
    }
  }

  return {
    append(log, bytes, expected) {
      const subject = prefix + tokenOf(log);
      return gate.write(() =>
        expected === undefined ? jetStream.store(subject, bytes) : appendAfter(subject, bytes, expected),
      );
    },

    async *read(log, after) {
      gate.requireOpen();
      const filter = prefix + tokenOf(log);
      const last = await jetStream.last(stream, filter);
      if (!last || last.sequence <= after) return;
      for await (const stored of readRange(jetStream, { stream, filter, from: after + 1, to: last.sequence })) {
        yield recordOf(stored);
      }
    },

    async last(log) {
      gate.requireOpen();
      const stored = await jetStream.last(stream, prefix + tokenOf(log));
      return stored && recordOf(stored);
    },

    remove: (log, upTo) => gate.write(() => removeMessages(jetStream, stream, prefix + tokenOf(log), upTo)),
  };
}

function recordOf({ sequence, bytes }: Stored): LogRecord {
  return { sequence, bytes };
}

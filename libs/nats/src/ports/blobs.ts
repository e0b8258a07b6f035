import { EngineError, withPieces, type Blobs } from '@spillway/engine';
import type { Gate } from '../gate.ts';
import type { JetStream } from '../jetstream/jetstream.ts';
import { header } from '../connection/link.ts';
import { tokenOf, type Stream } from '../names.ts';
import { removeMessages } from '../jetstream/remove.ts';
import { turnsFor } from '../jetstream/turns.ts';
import { eachPart } from '../waiting.ts';

const SIZE_HEADER = 'Spillway-Size';
const SIZE_IN_HEADERS = new RegExp(`${SIZE_HEADER}: (\\d+)`);
/** In each direction. The server cuts off a client for which 64 MB wait, and appends queue behind what is being sent. */
const MOST_BYTES_IN_FLIGHT = 32 * 1024 * 1024;
const MOST_PARTS_IN_FLIGHT = 16;

/**
 * A blob is a head, which holds its size and first part, and a subject for each further part. The head is written last.
 * A part's subject names the part size, so that a repeated `put` is safe even if `max_payload` has changed.
 */
export function natsBlobs(jetStream: JetStream, gate: Gate, { name: stream, prefix }: Stream): Blobs {
  const subjectOf = (owner: string, name: string): string => `${prefix}${tokenOf(owner)}.${tokenOf(name)}`;
  const most = Math.min(MOST_PARTS_IN_FLIGHT, Math.floor(MOST_BYTES_IN_FLIGHT / jetStream.link.maxBytes));
  const [sending, fetching] = [turnsFor(most), turnsFor(most)];

  return withPieces({
    put: (owner, name, bytes) =>
      gate.write(async () => {
        const subject = subjectOf(owner, name);
        const size = jetStream.maxBytes;
        await eachPart(1, Math.ceil(bytes.length / size), (part) =>
          sending(() => jetStream.store(`${subject}.${size}-${part}`, bytes.subarray(part * size, (part + 1) * size))),
        );
        await sending(() =>
          jetStream.store(`${subject}.head`, bytes.subarray(0, size), header(SIZE_HEADER, bytes.length)),
        );
      }),

    async get(owner, name) {
      gate.requireOpen();
      const load = async (part: string): Promise<{ bytes: Uint8Array; headers: string }> => {
        const stored = await fetching(() => jetStream.getImmutable(stream, `${subjectOf(owner, name)}.${part}`));
        if (!stored) throw new EngineError('missing', `The blob ${name} of ${owner} is not stored.`);
        return stored;
      };
      const head = await load('head');
      const size = head.bytes.length;
      const total = Number(SIZE_IN_HEADERS.exec(head.headers)?.[1]);
      if (total === size) return head.bytes;

      const whole = new Uint8Array(total);
      whole.set(head.bytes);
      await eachPart(1, Math.ceil(total / size), async (part) => {
        whole.set((await load(`${size}-${part}`)).bytes, part * size);
      });
      return whole;
    },

    remove: (owner) => gate.write(() => removeMessages(jetStream, stream, `${prefix}${tokenOf(owner)}.>`)),
  });
}

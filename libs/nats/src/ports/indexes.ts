import type { Indexes } from '@spillway/engine';
import type { StreamInfo } from 'nats';
import { reportUnread } from '../streams/damage.ts';
import type { Gate } from '../gate.ts';
import type { JetStream, Stored } from '../jetstream/jetstream.ts';
import { nameOf, tokenOf, type Names } from '../names.ts';
import { readRange, type Range } from '../jetstream/read-range.ts';
import { removeMessages } from '../jetstream/remove.ts';

const FIRST_WINDOW = 16;
const MOST_PER_WINDOW = 2048;

/** An index is a stream that keeps one message for each subject, and an entry's position is its sequence. */
export function natsIndexes(jetStream: JetStream, gate: Gate, names: Names): Indexes {
  return {
    put: (index, key, bytes) =>
      gate.write(async () => {
        await jetStream.store(names.prefix(index) + tokenOf(key), bytes);
      }),

    remove: (index, key) =>
      gate.write(() => removeMessages(jetStream, names.stream(index).name, names.prefix(index) + tokenOf(key))),

    async size(index) {
      gate.requireOpen();
      return (await jetStream.call<StreamInfo>(`STREAM.INFO.${names.stream(index).name}`)).state.messages;
    },

    async *scan(index, before = Infinity) {
      gate.requireOpen();
      const { name: stream, prefix } = names.stream(index);
      const { state } = await jetStream.call<StreamInfo>(`STREAM.INFO.${stream}`);
      const range = { stream, filter: `${prefix}>`, from: state.first_seq, to: Math.min(state.last_seq, before - 1) };
      if (state.messages === 0) return;
      let unread = state.messages;
      for await (const { subject, sequence, bytes } of readBackwards(jetStream, range)) {
        unread--;
        yield { key: nameOf(subject.slice(prefix.length)), position: sequence, bytes };
      }
      if (unread > 0 && range.to === state.last_seq) await reportUnread(jetStream, stream, state, unread);
    },
  };
}

/** Streams only read forwards, so this steps back by windows, which widen over gaps and narrow where entries crowd. */
async function* readBackwards(jetStream: JetStream, range: Range): AsyncGenerator<Stored> {
  let width = FIRST_WINDOW;
  for (let to = range.to; to >= range.from;) {
    const from = Math.max(range.from, to - width + 1);
    const window: Stored[] = [];
    for await (const stored of readRange(jetStream, { ...range, from, to })) {
      if (window.push(stored) > MOST_PER_WINDOW) break;
    }
    if (window.length > MOST_PER_WINDOW) {
      width = Math.ceil((to - from + 1) / 4);
      continue;
    }
    yield* window.reverse();
    to = from - 1;
    if (window.length <= MOST_PER_WINDOW / 4) width *= 4;
  }
}

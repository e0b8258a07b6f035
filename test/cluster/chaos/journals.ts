import { Store } from '@spillway/journal';
import { openNatsEngine } from '@spillway/nats';
import { numbersIn, systemClock } from '@spillway/base';
import { runIdOf, type Entry } from '@spillway/history';
import { decode, isAddress } from '@spillway/values';
import { connect } from 'nats';
import { openJournalRecord } from '../../../libs/journal/src/log/records.ts';
import { logsStreamOf } from '../../support/nats-server.ts';
import { quiet } from '../quiet.ts';
import { tokensIn } from './tokens.ts';

/** What the journals hold of one run. Not the runtime's own fold, in which a second result would hide the first. */
export class Recorded {
  readonly tokens = new Set<string>();
  /** How many results each actor and each row has. */
  readonly commits = new Map<string, number>();
  readonly restarts = new Map<string, number>();
  letters = 0;

  add(entry: Entry): void {
    if (entry.type === 'datum' && !isAddress(entry.content)) {
      const value = entry.content instanceof Uint8Array ? decode(entry.content) : entry.content[0];
      for (const token of tokensIn(JSON.stringify(value) ?? '')) this.tokens.add(token);
    }
    if (entry.type === 'letters') this.letters += numbersIn(entry.numbers).length;
    if (entry.type !== 'actor') return;
    const { path, finish, commits = [], restarts } = entry;
    const rows = commits.flatMap(({ fate, rows }) => (fate === 'retrying' ? [] : numbersIn(rows)));
    for (const unit of [...(finish ? [path] : []), ...rows.map((row) => `${path} row ${row}`)])
      this.commits.set(unit, (this.commits.get(unit) ?? 0) + 1);
    if (restarts) this.restarts.set(path, restarts);
  }
}

export interface Journals {
  readonly runs: Map<string, Recorded>;
  records: number;
  /** Claims of a batch that another worker had not handed back. */
  takeovers: number;
  moves: number;
}

/** Reads every record of every journal, straight from the stream. */
export async function readJournals(url: string): Promise<Journals> {
  const engine = await openNatsEngine({ connection: url, logger: quiet });
  const store = new Store({ engine, clock: systemClock, logger: quiet, uniqueId: () => '' });
  const connection = await connect({ servers: url.split(',') });
  const journals: Journals = { runs: new Map(), records: 0, takeovers: 0, moves: 0 };
  const batches = new Map<string, { isMoved?: boolean; worker?: string }>();
  try {
    const consumer = await connection.jetstream().consumers.get(logsStreamOf());
    for await (const { subject, data, info } of await consumer.consume({ max_bytes: 8 * 1024 * 1024 })) {
      const batch = /\.journal\/(.*)/.exec(subject)?.[1];
      if (batch) {
        const { header, holder, items } = await openJournalRecord(store, batch, data);
        const { isMoved = header?.isMoved, worker } = batches.get(batch) ?? {};
        batches.set(batch, { isMoved, worker: holder?.worker });
        journals.records++;
        if (worker && holder && worker !== holder.worker) journals.takeovers++;
        // A moved run's first record is a copy of what its old journal has.
        if (header?.isMoved) journals.moves++;
        for (const entry of header?.isMoved ? [] : items) {
          const id = isMoved ? batch : runIdOf(batch, entry.run);
          const recorded = journals.runs.get(id) ?? new Recorded();
          journals.runs.set(id, recorded);
          recorded.add(entry);
        }
      }
      if (info.pending === 0) break;
    }
    return journals;
  } finally {
    await Promise.all([connection.close(), engine.close()]);
  }
}

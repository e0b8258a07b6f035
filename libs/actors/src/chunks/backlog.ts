import {
  allOf,
  andThen,
  countIn,
  numbersIn,
  pairsIn,
  pushRange,
  rangesOf,
  type Eventually,
  type Ranges,
} from '@spillway/base';
import { loadFailedRows, type FailedRow, type ReplayEdits } from '@spillway/history';
import { inPlaceOf, Rows, type Datum } from '@spillway/values';
import { within, type Segment } from './layout.ts';
import type { RunJournal } from '../journal/run-journal.ts';

/** Rows that are due together, on the same attempt. For a batched handler, they are one call. */
export interface Call {
  /** In order. */
  readonly places: Ranges;
  readonly attempt: number;
  readonly dueAt: number;
}

/** A row whose input a replay may give. `offset` is its place in the input of a letter that is of a whole batch. */
interface Editable {
  readonly place: number;
  readonly letter: number;
  readonly offset: number | undefined;
}

/** The rows of a chunk that are not settled yet, and what has happened to each so far. */
export class Backlog {
  readonly failedRows = new Map<number, FailedRow>();
  private waiting: Call[] = [];
  private sent: Call[] = [];
  private readonly isAnswered: Uint8Array;

  constructor(
    private readonly rows: Rows,
    private readonly isBatched: boolean,
  ) {
    this.isAnswered = new Uint8Array(rows.count);
  }

  /** When the next call is due; undefined if no row is left. */
  get dueAt(): number | undefined {
    return this.waiting.length > 0
      ? this.waiting.reduce((first, call) => Math.min(first, call.dueAt), Infinity)
      : undefined;
  }

  get size(): number {
    return this.waiting.reduce((total, call) => total + countIn(call.places), 0);
  }

  /** The place of the first row that is not settled; Infinity if none is left. */
  get firstOpen(): number {
    const open = [...this.waiting.map(({ places }) => places), ...this.sent.map((call) => this.unanswered(call))];
    return open.reduce((least, [first = Infinity]) => Math.min(least, first), Infinity);
  }

  add(call: Call): void {
    if (call.places.length > 0) this.waiting.push(call);
  }

  /** Takes what one task should do now: one call for a batched handler, otherwise every row that is due. */
  send(now: number): Call[] {
    const due = this.waiting.filter((call) => call.dueAt <= now);
    this.sent = this.isBatched && now < Infinity ? due.slice(0, 1) : due;
    const sent = new Set(this.sent);
    this.waiting = this.waiting.filter((call) => !sent.has(call));
    for (const { places } of sent) for (const [from, to] of pairsIn(places)) this.isAnswered.fill(0, from, to);
    return this.sent;
  }

  answered(places: Ranges): void {
    for (const [from, to] of pairsIn(places)) this.isAnswered.fill(1, from, to);
  }

  /** The task is over: the rows that it did not answer for go back, on the same attempt. */
  recall(): void {
    for (const call of this.sent) this.add({ ...call, places: this.unanswered(call) });
    this.sent = [];
  }

  private unanswered({ places }: Call): Ranges {
    const open: number[] = [];
    for (const [from, to] of pairsIn(places)) {
      const flags = this.isAnswered.subarray(0, to);
      for (let at = flags.indexOf(0, from); at >= 0; at = flags.indexOf(0, at)) {
        const end = flags.indexOf(1, at);
        pushRange(open, at, (at = end < 0 ? to : end));
      }
    }
    return open;
  }

  /** The rows at `places`. One that has failed comes from its record, which may be edited and is at hand. */
  inputOf(places: Ranges): Rows {
    const parts: Rows[] = [];
    const all = this.failedRows.size > 0 ? numbersIn(places) : [];
    const failed = all.filter((place) => this.failedRows.has(place));
    const known = inPlaceOf(
      this.rows.at(rangesOf(failed)),
      failed.map((place) => this.failedRows.get(place)?.input),
    );
    let taken = 0;
    for (const [from, to] of pairsIn(places)) {
      let start = from;
      for (let place = from; place < to && taken < known.rows; place++) {
        if (!this.failedRows.has(place)) continue;
        parts.push(this.rows.slice(start, place), new Rows().add(known, taken, ++taken));
        start = place + 1;
      }
      parts.push(this.rows.slice(start, to));
    }
    return Rows.concat(parts);
  }

  /**
   * Fills it from what earlier workers and revisions left: the `wanted` rows that have no outcome, that wait for a retry,
   * or whose letters this revision replays. `chunkLetter` is the letter of a failure that was raised.
   */
  resume(
    layout: readonly Segment[],
    wanted: Ranges,
    journal: RunJournal,
    chunkLetter: number | undefined,
    timeOf: (date: number, writtenAt?: number) => number,
  ): Eventually<void> {
    const { revision } = journal;
    const untried: number[] = [];
    const revived: { place: number; segment: Segment; offset: number }[] = [];
    for (const [from, to] of pairsIn(wanted)) {
      let next = from;
      for (const segment of [...within(layout, from, to), undefined]) {
        while (next < (segment?.from ?? to)) untried.push(next++);
        if (!segment) break;
        next = segment.to;
        const { fate, letters, revision: committedIn } = segment.commit;
        const isOpen = fate === 'retrying' || fate === 'raised';
        if (!isOpen && !(letters && committedIn < revision)) continue;
        for (let place = segment.from, { offset } = segment; place < segment.to; place++, offset++) {
          if (isOpen || journal.isReplayed(letters?.[offset])) revived.push({ place, segment, offset });
        }
      }
    }
    const sources = [...new Set(revived.map(({ segment }) => segment.commit.troubles as Datum))];
    const failed = andThen(allOf(sources.map(loadFailedRows)), (loaded) => {
      const failedRowsIn = new Map(sources.map((datum, at) => [datum, loaded[at]]));
      const calls = new Map<string, Call & { places: number[] }>([['1 0', { places: untried, attempt: 1, dueAt: 0 }]]);
      const editable: Editable[] = [];
      for (const { place, offset, segment } of revived) {
        const { commit } = segment;
        const failedRow = failedRowsIn.get(commit.troubles as Datum)?.[offset] as FailedRow;
        // A row that was held out, and waits for a retry in its replay, still has its letter.
        const letter = commit.letters?.[offset] ?? failedRow.letter;
        const isByChunk = commit.fate === 'raised' && journal.isReplayed(chunkLetter);
        const editedBy = isByChunk ? chunkLetter : letter;
        if (editedBy && commit.revision < revision)
          editable.push({ place, letter: editedBy, offset: isByChunk && this.isBatched ? offset : undefined });
        this.failedRows.set(place, { ...failedRow, letter });
        const { attempt = 1, dueAt = 0 } = commit.revision === revision ? failedRow : {};
        const key = `${attempt} ${dueAt}`;
        if (!calls.get(key)?.places.push(place))
          calls.set(key, { places: [place], attempt, dueAt: dueAt && timeOf(dueAt, failedRow.scheduledAt) });
      }
      for (const call of calls.values()) this.add({ ...call, places: rangesOf(call.places.sort((a, b) => a - b)) });
      return editable;
    });
    return andThen(failed, (editable) => journal.edits && this.takeEdits(editable, journal.edits));
  }

  private takeEdits(rows: readonly Editable[], edits: ReplayEdits): Eventually<void> {
    return andThen(edits.load([...new Set(rows.map(({ letter }) => letter))]), (inputs) => {
      for (const { place, letter, offset } of rows) {
        if (!inputs.has(letter)) continue;
        const input = offset === undefined ? inputs.get(letter) : (inputs.get(letter) as unknown[])[offset];
        this.failedRows.set(place, { ...(this.failedRows.get(place) as FailedRow), input });
      }
    });
  }
}

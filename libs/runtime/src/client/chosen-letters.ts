import { addTo, rangesOf, UsageError, type Ranges } from '@spillway/base';
import { isFinalState, parseLetterId, parseRunId, runIdOf } from '@spillway/history';
import { BatchHistory, cancelledRefusal, type Store } from '@spillway/journal';
import { decode, encode } from '@spillway/values';
import type { LetterFilter } from '../letters-api.ts';
import type { JournalReader, OpenRun } from '../queries/journal-reader.ts';
import { findLetters, type LetterSources } from '../queries/letter-search.ts';
import { mostAtOnce } from '../queries/paging.ts';
import { unknownRun } from './results.ts';

/** The chosen letters of one run. */
export interface ChosenRun {
  /** Its number in its batch, and its place in the selection. */
  readonly number: number;
  readonly place: number;
  readonly letters: Ranges;
  /** Its last ended revision when it was chosen, so that a letter which someone else replays meanwhile is not replayed again. */
  readonly seenRevision: number;
}

interface ChosenBatch {
  readonly name: string;
  /** Tells its journal from that of a later run with the same key. */
  readonly start: number;
  /** How many runs it has, chosen or not. */
  readonly size: number;
  /** The first few journals are kept, so that a small selection is read once. */
  readonly kept: BatchHistory | undefined;
  /** Its chosen runs, encoded, which takes a tenth of the memory. */
  readonly runs: Uint8Array;
}

/** The letters that a replay or a discard is for. It keeps a few numbers for each run, and few journals. */
export class ChosenLetters {
  runCount = 0;
  letterCount = 0;
  readonly pipelines = new Set<string>();
  /** Why a chosen run cannot be replayed, if one cannot. */
  refusal: string | undefined;
  private readonly batches: ChosenBatch[] = [];
  private adding: { readonly history: BatchHistory; readonly runs: ChosenRun[] } | undefined;
  private runsRead = 0;

  private constructor(private readonly store: Store) {}

  static async byFilter(sources: LetterSources, filter: LetterFilter): Promise<ChosenLetters> {
    const chosen = new ChosenLetters(sources.store);
    // A run that is moving is found in two batches.
    const moved = new Set<string>();
    for await (const found of findLetters(sources, filter)) {
      const { batch, number, run, letters } = found;
      if (moved.has(run.id)) continue;
      if (batch.header?.isMoved || batch.moves.has(number)) moved.add(run.id);
      chosen.add(found, letters, chosen.runCount);
    }
    return chosen.endBatch();
  }

  /** Rejects if an id names no letter. */
  static async byId({ store, reader }: LetterSources, ids: readonly string[]): Promise<ChosenLetters> {
    const chosen = new ChosenLetters(store);
    for (const runs of idsByBatch(ids)) {
      const known = new Map<string, BatchHistory>();
      for (const [place, own] of runs) {
        const opened = await openLetter(reader, own[0] as string, known);
        const letters = own.map((id) => letterIn(opened, id)).sort((a, b) => a - b);
        chosen.add(opened, letters, place);
      }
    }
    return chosen.endBatch();
  }

  /** Calls `visit` for each batch that has wanted runs, a few at a time. Rejects if a run has been removed since it was chosen. */
  async eachBatch(
    visit: (history: BatchHistory, runs: readonly ChosenRun[]) => Promise<void>,
    isWanted: (run: ChosenRun) => boolean = () => true,
  ): Promise<void> {
    const visits = new Set<Promise<void>>();
    let runsOpen = 0;
    for (const batch of this.batches) {
      const runs = (decode(batch.runs) as ChosenRun[]).filter(isWanted);
      if (runs.length === 0) continue;
      const visited: Promise<void> = this.read(batch, runs)
        .then((history) => visit(history, runs))
        .then(() => {
          visits.delete(visited);
          runsOpen -= batch.size;
        });
      visits.add(visited);
      runsOpen += batch.size;
      while (visits.size >= mostAtOnce.batches || runsOpen >= mostAtOnce.runs) await Promise.race(visits);
    }
    await Promise.all(visits);
  }

  /** The runs of one batch are added one after another. */
  private add({ batch: history, number, run }: OpenRun, letters: readonly number[], place: number): void {
    if (this.adding?.history !== history) this.endBatch();
    this.adding ??= { history, runs: [] };
    const seenRevision = isFinalState(run.status) ? run.revision : Math.max(1, run.revision - 1);
    this.adding.runs.push({ number, place, letters: rangesOf(letters), seenRevision });
    this.runCount++;
    this.letterCount += letters.length;
    this.pipelines.add(run.pipeline);
    this.refusal ??= cancelledRefusal(run);
  }

  private endBatch(): this {
    if (!this.adding) return this;
    const { history, runs } = this.adding;
    const size = history.runs.length;
    const kept = (this.runsRead += size) <= mostAtOnce.runs ? history : undefined;
    this.batches.push({ name: history.batch, start: history.start, size, kept, runs: encode(runs) });
    this.adding = undefined;
    return this;
  }

  private async read({ name, start, kept }: ChosenBatch, runs: readonly ChosenRun[]): Promise<BatchHistory> {
    if (kept) return kept;
    const history = new BatchHistory(this.store, name, 'outline');
    for (const { number } of runs) history.track(number);
    await history.refresh();
    const isReplaced = history.header !== undefined && history.start !== start;
    const gone = runs.find(({ number }) => isReplaced || !history.runs[number]);
    if (gone) throw unknownRun(parseRunId(name) ? name : runIdOf(name, gone.number));
    return history;
  }
}

/** Letters' ids without repeats, by batch and then by run. Each run comes with its place among all of them. */
export function idsByBatch(ids: Iterable<string>): Iterable<[place: number, ids: string[]][]> {
  const byRun = new Map<string, string[]>();
  for (const id of new Set(ids)) addTo(byRun, parseLetterId(id)?.runId ?? '', id);
  const byBatch = new Map<string | undefined, [place: number, ids: string[]][]>();
  [...byRun].forEach(([runId, own], place) => addTo(byBatch, parseRunId(runId)?.batch, [place, own]));
  return byBatch.values();
}

/** The run that has a letter, open or not, and the letter's number. `known` is as for `JournalReader.open`. */
export async function openLetter(
  reader: JournalReader,
  id: string,
  known?: Map<string, BatchHistory>,
): Promise<OpenRun & { readonly letter: number }> {
  const opened = await reader.open(parseLetterId(id)?.runId ?? '', 'outline', known).catch((error: unknown) => {
    throw error instanceof UsageError ? unknownLetter(id) : error;
  });
  return { ...opened, letter: letterIn(opened, id) };
}

function letterIn({ run }: OpenRun, id: string): number {
  const number = parseLetterId(id)?.number ?? 0;
  if (!run.letters.stateOf(number)) throw unknownLetter(id);
  return number;
}

function unknownLetter(id: string): UsageError {
  return new UsageError(
    `There is no dead letter '${id}' here. List the open ones with deadLetters.list, or spillway dlq list.`,
    { code: 'notFound' },
  );
}

import { CauseTotals, type CauseTotal, type LetterSummary, type Store } from '@spillway/journal';
import { defined, type Failure } from '@spillway/base';
import { isEngineError } from '@spillway/engine';
import { recordFailure } from '@spillway/failures';
import { isInside, letterIdOf, loadFailedRows, pathPattern } from '@spillway/history';
import type { Cause, LettersEntry, LetterState, RunHistory, FailedRow } from '@spillway/history';
import { copy } from '@spillway/values';
import type { DeadLetter, LetterFilter, LetterGroup } from '../letters-api.ts';
import type { JournalReader, OpenRun } from './journal-reader.ts';
import type { LetterSummaries } from './letter-summaries.ts';
import { batchesFor, listingsFrom, runsIn, type Cursor, type FoundRun } from './paging.ts';

export interface LetterSources {
  readonly store: Store;
  readonly reader: JournalReader;
  readonly summaries: LetterSummaries;
}

/** Some open letters of one run, in rising order. */
export interface RunLetters extends OpenRun {
  readonly position: number;
  readonly letters: number[];
}

function hasCause({ kind, code }: Cause, filter: LetterFilter): boolean {
  return (filter.kind ?? kind) === kind && (filter.code === undefined || filter.code === (code ?? '-'));
}

function isUnder(path: string, pipeline: string, wanted: string | undefined): boolean {
  if (wanted === undefined) return true;
  return [wanted, `${pipeline}/${wanted}`].some((one) => isInside(path, one) || isInside(pathPattern(path), one));
}

function matches({ path, cause, at }: LettersEntry, pipeline: string, filter: LetterFilter): boolean {
  return hasCause(cause, filter) && at >= Number(filter.since ?? -Infinity) && isUnder(path, pipeline, filter.path);
}

/** How many of a total's letters match, as far as it can tell. */
function shareOf(total: CauseTotal, pipeline: string, filter: LetterFilter): 'all' | 'some' | 'none' {
  const { status, path } = filter;
  const since = Number(filter.since ?? -Infinity);
  if (!hasCause(total, filter) || total.lastAt < since || (status && !total.statuses.includes(status))) return 'none';
  if (!isUnder(total.path, pipeline, path))
    return isUnder(total.path, pipeline, path && pathPattern(path)) ? 'some' : 'none';
  return total.firstAt < since || (status && total.statuses.length > 1) ? 'some' : 'all';
}

/** The totals of a batch that match. Undefined if only its journal can tell. */
function totalsIn({ pipeline, causes }: LetterSummary, filter: LetterFilter): readonly CauseTotal[] | undefined {
  if (pipeline === undefined) return undefined;
  if ((filter.pipeline ?? pipeline) !== pipeline) return [];
  const shares = causes?.map((total) => shareOf(total, pipeline, filter));
  return shares?.includes('some') ? undefined : causes?.filter((_, at) => shares?.[at] === 'all');
}

async function* lettersIn(
  runs: AsyncIterable<FoundRun> | Iterable<FoundRun>,
  filter: LetterFilter,
  from?: Cursor,
): AsyncGenerator<RunLetters, void> {
  for await (const found of runs) {
    const { pipeline, status, openLetters } = found.run;
    if (openLetters === 0 || (filter.pipeline ?? pipeline) !== pipeline || (filter.status ?? status) !== status)
      continue;
    const book = found.run.letters;
    const verdicts = new Map<LettersEntry, boolean>();
    const isResumed = found.position === from?.[0] && found.number === from[1];
    const letters = book.open(isResumed ? from[2] : 1).filter((number) => {
      const entry = book.entryOf(number) as LettersEntry;
      if (!verdicts.has(entry)) verdicts.set(entry, matches(entry, pipeline, filter));
      return verdicts.get(entry);
    });
    if (letters.length > 0) yield { ...found, letters };
  }
}

/** The open letters that match, a run at a time. It loads no inputs or failures. `since` is on when they last failed. */
export async function* findLetters(
  { store, reader, summaries }: LetterSources,
  filter: LetterFilter,
  from?: Cursor,
): AsyncGenerator<RunLetters, void> {
  const { run, pipeline, kind, code, path, status, since } = filter;
  if (run !== undefined) return yield* lettersIn([{ ...(await reader.open(run)), position: 0 }], filter, from);
  const known = (kind ?? code ?? path ?? status ?? since) === undefined ? undefined : await summaries.read();
  async function* candidates(): ReturnType<typeof batchesFor> {
    for await (const listed of batchesFor(listingsFrom(store, 'letters', from), { pipeline })) {
      const summary = known?.get(listed.batch);
      if (!summary || totalsIn(summary, filter)?.length !== 0) yield listed;
    }
  }
  yield* lettersIn(runsIn(store, candidates(), from), filter, from);
}

/** It reads the journals of only those batches whose summaries cannot answer. */
export async function groupLetters(sources: LetterSources, filter: LetterFilter): Promise<LetterGroup[]> {
  const totals = new CauseTotals();
  const unsure: { batch: string; position: number }[] = [];
  const summaries = filter.run === undefined ? [...(await sources.summaries.read())].reverse() : [];
  for (const [batch, summary] of summaries) {
    const matching = totalsIn(summary, filter);
    if (!matching) unsure.push({ batch, position: 0 });
    for (const total of matching ?? []) totals.add(total);
  }
  const rest =
    filter.run === undefined ? lettersIn(runsIn(sources.store, unsure), filter) : findLetters(sources, filter);
  for await (const { run, letters } of rest) totals.addRun(run, run.status, letters);
  return totals.all
    .map(({ path, kind, code, message, example, count, runs }) =>
      defined({ pipeline: path.split('/', 1)[0] as string, path, kind, code, message, example, count, runs }),
    )
    .sort((a, b) => b.count - a.count);
}

/** Loads letters in full. Neighbours share their stored troubles, which it unpacks once. */
export function letterLoader(): (run: RunHistory, number: number) => Promise<DeadLetter> {
  let last: { entry: LettersEntry; troubles: readonly FailedRow[] } | undefined;
  return async (run, number) => {
    const entry = run.letters.entryOf(number) as LettersEntry;
    let input: unknown;
    let failures: readonly Failure[] = [];
    try {
      if (last?.entry !== entry) last = { entry, troubles: await loadFailedRows(run.datum(entry.troubles)) };
      const trouble = last.troubles[run.letters.positionOf(number)] as FailedRow;
      ({ failures } = trouble);
      input = entry.input === undefined ? trouble.input : await run.value(entry.input).load();
    } catch (error) {
      if (!isEngineError(error, 'damaged')) throw error;
      // The letter has no input then, and says why, so that it does not keep the others from being listed.
      failures = [...failures, recordFailure(error, { path: entry.path, attempt: 1, worker: '', at: entry.at })];
    }
    const state = run.letters.stateOf(number) as LetterState;
    const place = { id: letterIdOf(run.id, number), runId: run.id, pipeline: run.pipeline, path: entry.path };
    return copy({ ...place, state, at: entry.at, input, failure: failures.at(-1) as Failure, failures });
  };
}

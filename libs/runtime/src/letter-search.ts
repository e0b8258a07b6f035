import type { Store } from '@spillway/journal';
import { copy, isInside, letterIdOf, loadTroubles, pathPattern } from '@spillway/protocol';
import type { Failure, LettersEntry, LetterState, RunHistory, Trouble } from '@spillway/protocol';
import type { DeadLetter, LetterFilter, LetterGroup } from './api.ts';
import type { JournalReader, OpenRun } from './journal-reader.ts';
import { findRuns, type Cursor } from './paging.ts';

/** Some open letters of one run, in rising order. */
export interface RunLetters extends OpenRun {
  readonly position: number;
  readonly letters: number[];
}

function matches({ path, cause, at }: LettersEntry, pipeline: string, filter: LetterFilter): boolean {
  if ((filter.kind ?? cause.kind) !== cause.kind || (filter.code ?? cause.code) !== cause.code) return false;
  if (at < Number(filter.since ?? -Infinity)) return false;
  const wanted = filter.path === undefined ? [pipeline] : [filter.path, `${pipeline}/${filter.path}`];
  return wanted.some((ancestor) => isInside(path, ancestor) || isInside(pathPattern(path), ancestor));
}

/** The open letters that match, a run at a time. It loads no inputs or failures. `since` is on when they last failed. */
export async function* findLetters(
  store: Store,
  reader: JournalReader,
  filter: LetterFilter,
  from?: Cursor,
): AsyncGenerator<RunLetters> {
  const only = filter.run === undefined ? undefined : [{ ...(await reader.open(filter.run)), position: 0 }];
  for await (const found of only ?? findRuns(store, 'letters', { pipeline: filter.pipeline }, from)) {
    const { pipeline, status, openLetters, letters: book } = found.run;
    if (openLetters === 0 || (filter.pipeline ?? pipeline) !== pipeline || (filter.status ?? status) !== status)
      continue;
    const verdicts = new Map<LettersEntry, boolean>();
    const letters: number[] = [];
    const isResumed = found.position === from?.[0] && found.number === from[1];
    for (let number = isResumed ? from[2] : 1; number < book.nextNumber; number++) {
      if (book.stateOf(number) !== 'open') continue;
      const entry = book.entryOf(number) as LettersEntry;
      if (!verdicts.has(entry)) verdicts.set(entry, matches(entry, pipeline, filter));
      if (verdicts.get(entry)) letters.push(number);
    }
    if (letters.length > 0) yield { ...found, letters };
  }
}

export async function groupLetters(found: AsyncIterable<RunLetters>): Promise<LetterGroup[]> {
  const groups = new Map<string, { -readonly [K in keyof LetterGroup]: LetterGroup[K] }>();
  for await (const { run, letters } of found) {
    const counts = new Map<LettersEntry, { count: number; example: number }>();
    for (const number of letters) {
      const entry = run.letters.entryOf(number) as LettersEntry;
      const { count = 0, example = number } = counts.get(entry) ?? {};
      counts.set(entry, { count: count + 1, example });
    }
    const seen = new Set<string>();
    for (const [entry, { count, example }] of counts) {
      const [path, { kind, code, message }] = [pathPattern(entry.path), entry.cause];
      const key = JSON.stringify([path, kind, code]);
      const group = groups.get(key) ?? {
        pipeline: run.pipeline,
        path,
        kind,
        ...(code !== undefined && { code }),
        message,
        example: letterIdOf(run.id, example),
        count: 0,
        runs: 0,
      };
      group.count += count;
      group.runs += Number(!seen.has(key));
      seen.add(key);
      groups.set(key, group);
    }
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** Loads letters in full. Neighbours share their stored troubles, which it unpacks once. */
export function letterLoader(): (run: RunHistory, number: number) => Promise<DeadLetter> {
  let last: { entry: LettersEntry; troubles: readonly Trouble[] } | undefined;
  return async (run, number) => {
    const entry = run.letters.entryOf(number) as LettersEntry;
    if (last?.entry !== entry) last = { entry, troubles: await loadTroubles(run.datum(entry.troubles)) };
    const trouble = last.troubles[run.letters.positionOf(number)] as Trouble;
    const input = entry.input === undefined ? trouble.input : await run.value(entry.input).load();
    const state = run.letters.stateOf(number) as LetterState;
    const { failures } = trouble;
    const place = { id: letterIdOf(run.id, number), runId: run.id, pipeline: run.pipeline, path: entry.path };
    return copy({ ...place, state, at: entry.at, input, failure: failures.at(-1) as Failure, failures });
  };
}

import type { BlobReader } from '@spillway/values';
import { expect, it } from 'vitest';
import { compact, needsWholeHistory } from './compact.ts';
import type { ActorDetail, ActorKind, Entry } from './entries.ts';
import { RunHistory } from './history.ts';
import { roundsSoFar } from './past-rounds.ts';

const datum = (id: number, value: unknown): Entry => {
  return { type: 'datum', run: 0, id, rows: Array.isArray(value) ? value.length : -1, content: [value] };
};
const actor = (path: string, kind: ActorKind, state: string, detail?: ActorDetail, at = 0): Entry => {
  return { type: 'actor', run: 0, path, kind, state, at, ...detail };
};
const succeeded = (path: string, kind: ActorKind, value: NonNullable<ActorDetail['finish']>['value']): Entry =>
  actor(path, kind, 'succeeded', { finish: { stamp: 1, shape: 7, value } });

const opening: Entry[] = [datum(1, 0), { type: 'submitted', run: 0, input: 1 }, actor('p', 'run', 'running')];

function fold(entries: readonly Entry[]): RunHistory {
  const run = new RunHistory('a-0', 'p', 0, {} as BlobReader);
  for (const entry of entries) run.apply(entry);
  return run;
}

const compacted = (entries: readonly Entry[]) => compact(fold(entries), entries);
const datumIds = (entries: readonly Entry[]) => entries.flatMap((entry) => ('id' in entry ? entry.id : []));

/** Ends the round `n`, which emits its number, and begins the next. */
function round(n: number): Entry[] {
  const fields: [string, number][] = [
    ['next', 2 * n],
    ['emit', 2 * n + 1],
  ];
  return [
    datum(2 * n, n),
    datum(2 * n + 1, [n]),
    succeeded(`p/loop/${n}/step`, 'step', 2 * n),
    succeeded(`p/loop/${n}`, 'round', { fields }),
    actor(`p/loop/${n + 1}`, 'round', 'running'),
  ];
}

it('keeps of a loop its last state, all that it has emitted, and one sample of its rounds', () => {
  const begun = [...opening, actor('p/loop', 'loop', 'running'), actor('p/loop/1', 'round', 'running')];
  const first = compacted([...begun, ...[1, 2, 3].flatMap(round)]);

  const second = compacted([...first, ...[4, 5].flatMap(round)]);

  const run = fold(second);
  expect([...run.actors.keys()].sort()).toEqual(['p', 'p/loop', 'p/loop/1', 'p/loop/1/step', 'p/loop/5', 'p/loop/6']);
  expect(roundsSoFar(run.actors.get('p/loop'))?.count).toBe(5);
  expect(run.value(run.actors.get('p/loop/5')?.finished?.value ?? 0).load()).toEqual({
    next: 5,
    emit: [1, 2, 3, 4, 5],
  });
  expect(datumIds(second)).toEqual([1, 3, 5, 7, 9, 10, 11]);
});

it('asks for the whole history if a finished actor begins again, or a value that was left out is used', () => {
  const begun = [...opening, actor('p/loop', 'loop', 'running'), actor('p/loop/1', 'round', 'running')];
  const run = fold(compacted([...begun, ...[1, 2, 3].flatMap(round)]));

  expect(round(4).some((entry) => needsWholeHistory(run, entry))).toBe(false);
  expect(needsWholeHistory(run, actor('p/loop/3', 'round', 'running'))).toBe(true);
  expect(needsWholeHistory(run, succeeded('p/loop/4/step', 'step', 2))).toBe(true);
});

it('leaves a loop that has been started over in the round where it now is', () => {
  const begun = [...opening, actor('p/loop', 'loop', 'running'), actor('p/loop/1', 'round', 'running')];
  const entries = [...begun, ...[1, 2, 3, 4].flatMap(round), actor('p/loop/3', 'round', 'running')];

  expect(roundsSoFar(fold(compacted(entries)).actors.get('p/loop'))?.count).toBe(2);
});

it('keeps when an actor started and its latest progress', () => {
  const notes = [1, 2, 3, 4].map((done) => actor('p/map', 'map', 'running', { progress: { done, total: 9 } }, done));

  const map = fold(compacted([...opening, ...notes])).actors.get('p/map');

  expect(map).toMatchObject({ changes: 2, startedAt: 1, updatedAt: 4, detail: { progress: { done: 4 } } });
});

it('keeps what an actor at work has stored, and not what a finished one stored in vain', () => {
  const entries = [
    ...opening,
    actor('p/first', 'source', 'running'),
    datum(2, ['of an attempt that failed']),
    datum(3, ['its result']),
    succeeded('p/first', 'source', 3),
    actor('p/second', 'union', 'merging'),
    datum(4, ['merged']),
    datum(5, ['merged']),
  ];

  expect(datumIds(compacted(entries))).toEqual([1, 3, 4, 5]);
});

it('keeps of an ended run its result, what that is woven from, and its last datum', () => {
  const entries: Entry[] = [
    ...opening,
    ...[datum(2, ['a']), datum(3, ['b']), datum(4, 'unused')],
    succeeded('p/step', 'step', 4),
    { type: 'woven', run: 0, id: 5, branches: [{ slices: [2, 0, 1] }, { slices: [3, 0, 1] }] },
    datum(6, 'last'),
    succeeded('p', 'run', 5),
  ];

  const kept = compacted(entries);

  expect(datumIds(kept)).toEqual([1, 2, 3, 5, 6]);
  expect([...fold(kept).actors.keys()]).toEqual(['p']);
  expect(fold(kept).value(5).load()).toEqual(['a', 'b']);
});

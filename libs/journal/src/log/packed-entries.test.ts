import { decode, encode } from '@spillway/values';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { PackedEntries, unpackEntries } from './packed-entries.ts';

function pack(entries) {
  const packed = new PackedEntries();
  for (const entry of entries) {
    const { type, run, path, kind, state, at, worker, ...detail } = entry;
    if (type !== 'actor') packed.add(entry);
    else packed.addState({ type, run, path, kind, state, at }, 'worker' in entry ? { worker } : undefined, detail);
  }
  return packed.cells;
}

const stored = (entries) => unpackEntries(decode(encode(pack(entries))) as unknown[]);

it('stores an entry that many runs share once', () => {
  const entries = [0, 1, 2].map((run) => ({ type: 'actor', run, path: 'p/a', kind: 'step', state: 'queued', at: 5 }));
  expect(pack(entries)).toEqual([entries[0], 0, 1, 0, 2]);
});

it('gives back every entry as it was, in order', () => {
  const few = fc.constantFrom(
    undefined,
    null,
    0,
    -0,
    1,
    '1',
    [],
    [1],
    [1, 1],
    [undefined],
    {},
    { a: undefined },
    { b: undefined },
  );
  const run = fc.nat(3);
  const finish = fc.record({ stamp: few, value: few }, { requiredKeys: [], noNullPrototype: true });
  const two = fc.constantFrom('a', 'b');
  const head = { type: fc.constant('actor'), run, path: two, kind: two, state: two, at: fc.nat(1) };
  const actor = fc.record(
    { ...head, attempt: few, worker: few, finish },
    { requiredKeys: Object.keys(head) as never, noNullPrototype: true },
  );
  const submitted = fc.record({ type: fc.constant('submitted'), run, params: few }, { noNullPrototype: true });
  const datum = fc
    .tuple(run, fc.nat(3), few)
    .map(([run, id, v]) => ({ type: 'datum', run, id, rows: Array.isArray(v) ? v.length : -1, content: [v] }));
  fc.assert(
    fc.property(fc.array(fc.oneof(actor, actor, datum, submitted), { maxLength: 200, size: 'max' }), (entries) => {
      expect(stored(entries)).toStrictEqual(entries);
    }),
    { seed: 8, numRuns: 300 },
  );
});

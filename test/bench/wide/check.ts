import assert from 'node:assert/strict';

/** Compares in full, but row by row, since a diff of thousands of rows takes minutes to make. */
export function check(given: unknown, expected: unknown): void {
  if (!Array.isArray(given) || !Array.isArray(expected)) return assert.deepEqual(given, expected);
  assert.equal(given.length, expected.length, 'The number of rows differs.');
  expected.forEach((row, at) => assert.deepEqual(given[at], row));
}

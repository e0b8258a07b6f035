import { encode } from '@spillway/values';
import { expect, it } from 'vitest';
import { audit } from './audit.ts';
import { Recorded } from './journals.ts';

const [one, other] = ['<a-0/first/111111111111>', '<a-0/first/222222222222>'];
const endings = new Map([['a-0', { tokens: [one], letters: 0 }]]);

function journalOf(...tokens: string[]) {
  const recorded = new Recorded();
  for (const [id, token] of tokens.entries()) {
    recorded.add({ type: 'datum', run: 0, id, rows: -1, content: encode({ tokens: [token] }) });
    const finish = { stamp: 0, shape: 0 };
    recorded.add({ type: 'actor', run: 0, path: 'p/first', kind: 'step', state: 'succeeded', at: 0, finish });
  }
  return new Map([['a-0', recorded]]);
}

it('passes a run whose journal, result and handlers agree', () => {
  expect([...audit(journalOf(one), endings, [one])]).toEqual([]);
});

it('finds a step that committed twice', () => {
  expect([...audit(journalOf(one, other), endings, [])]).toContain('Run a-0 committed p/first 2 times.');
});

it('finds a result that is not the committed one', () => {
  expect([...audit(journalOf(other), endings, [])]).toEqual([`Run a-0 gave ${one}, but its journal has ${other}.`]);
});

it('finds a handler that was given an uncommitted result', () => {
  expect([...audit(journalOf(one), endings, [other])]).toEqual([
    `A handler was given ${other}, which was never committed.`,
  ]);
});

it('finds a stored run that never ended', () => {
  expect([...audit(journalOf(one), new Map(), [])]).toEqual(['Run a-0 is in a journal, but its caller got no result.']);
});

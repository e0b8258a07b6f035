import type { ActorView } from 'spillway';
import { expect, it } from 'vitest';
import { describer } from './progress-bar.ts';

it.each([
  ['its whole input', 100, /^90\/100 {2}\S+\/s {2}.+ left {2}p\/m$/],
  ['only its first rows', undefined, /^90\/100 so far {2}\S+\/s {2}p\/m$/],
])('tells the time left only if that is known: a node that has %s', (_, rowsIn, text) => {
  const node = { path: 'p/m', rowsIn, children: [{ kind: 'chunk' }] } as unknown as ActorView;
  const describe = describer();
  describe(node, { done: 10, total: 100 });
  expect(describe(node, { done: 90, total: 100 })).toMatch(text);
});

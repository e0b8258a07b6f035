import { expect, it } from 'vitest';
import type { Flow } from './flow.ts';
import { wrap } from '../handler.ts';
import { graphOf } from '../graph.ts';
import { pipeline } from './pipeline.ts';
import type { Ref } from './ref.ts';

const rows = (): number[] => [1];

function nodesOf(build: (flow: Flow, input: Ref) => Ref) {
  return graphOf(pipeline('p', build)).nodes;
}

it('names the losses of a node without cutting a character of its name in half', () => {
  const name = `a${'🎬'.repeat(29)}`;
  const nodes = nodesOf((flow, input) => flow.losses(flow.step(name, input, rows)));
  expect([...nodes.keys()]).toEqual([`p/${name}`, `p/losses of a${'🎬'.repeat(24)}`]);
});

it("keeps a wrapped handler's option where the node's own is undefined", () => {
  const bounded = wrap(rows, { timeoutMs: 50, pool: 'gpu' });
  const nodes = nodesOf((flow, input) => flow.step('a', input, bounded, { timeoutMs: undefined, pool: 'cpu' }));
  expect(nodes.get('p/a')?.options).toEqual({ timeoutMs: 50, pool: 'cpu' });
});

it('takes a wrapped handler as a merge, without the onReplay that a union has no use for', () => {
  const merge = wrap(rows, { timeoutMs: 50, onReplay: 'rerun' }) as typeof rows;
  const nodes = nodesOf((flow, input) => flow.union('all', [flow.step('a', input, rows)], { merge }));
  expect(nodes.get('p/all')?.options).toEqual({ timeoutMs: 50, merge });
});

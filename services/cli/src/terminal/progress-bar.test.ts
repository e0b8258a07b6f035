import type { ActorView, NodeInfo } from 'spillway';
import { expect, it } from 'vitest';
import { progressLines } from './progress-bar.ts';
import { Paces } from './time-left.ts';

const chain = (...names: string[]): NodeInfo[] =>
  names.map((name, at) => ({ key: `p/${name}`, name, kind: 'map', reads: [at > 0 ? `p/${names[at - 1]}` : 'p'] }));

function stage(name: string, done: number, total: number, more: Partial<ActorView> = {}): ActorView {
  const children = [{ kind: 'chunk' }] as unknown as ActorView[];
  return {
    path: `p/${name}`,
    kind: 'map',
    state: 'running',
    revision: 1,
    progress: { done, total },
    children,
    ...more,
  };
}

const runOf = (...children: ActorView[]): ActorView => ({
  path: 'p',
  kind: 'run',
  state: 'running',
  revision: 1,
  children,
});
const tenASecond = (): number => 0.01;

it('shows every stage, and foresees the rows that have yet to reach one', () => {
  const run = runOf(stage('split', 25, 100, { rowsIn: 100 }), stage('embed', 100, 250));
  expect(progressLines(run, chain('split', 'embed'), tenASecond)).toEqual([
    '████░░░░░░░░░░░░ 25/100  10/s          p/split',
    '██████░░░░░░░░░░ 100/250 so far  10/s  p/embed',
    'About 1m 30s left for the whole job.',
  ]);
});

it('gives only the least time while a stage has not begun', () => {
  const lines = progressLines(runOf(stage('m', 50, 100, { rowsIn: 100 })), chain('m', 'save'), tenASecond);
  expect(lines.slice(1)).toEqual(['░░░░░░░░░░░░░░░░ not started   p/save', 'At least 5s left for the whole job.']);
});

it('gives no time while a source may yield any number of rows', () => {
  const run = runOf(stage('feed', 0, 0, { progress: undefined, children: [] }), stage('m', 90, 100));
  expect(progressLines(run, chain('feed', 'm'), tenASecond).join()).not.toContain('left');
});

it('keeps the stages that are at work if there is no room for all', () => {
  const run = runOf(stage('a', 9, 9, { state: 'succeeded' }), stage('b', 1, 9, { rowsIn: 9 }));
  expect(progressLines(run, chain('a', 'b', 'c'), () => 0, 2)).toEqual([
    '█░░░░░░░░░░░░░░░ 1/9  p/b',
    '2 more stages are not shown.',
  ]);
});

it('leaves the rows that a resumed node had done before out of its pace', () => {
  const paces = new Paces();
  expect([paces.of(stage('m', 900, 1000), 0), paces.of(stage('m', 910, 1000), 1000)]).toEqual([0, 0.01]);
});

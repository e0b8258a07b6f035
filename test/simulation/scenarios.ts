import { ballast, type PipelineName } from './pipelines.ts';

/** A run, and what its user does about its dead letters. Together they fix the outcome. */
export interface Scenario {
  readonly pipeline: PipelineName;
  readonly input: unknown;
  readonly letters: 'leave' | 'discard' | 'replay' | 'replayFromTwoPlaces' | 'replayOneByOne';
}

const one = { n: 0 };
const rows = Array.from({ length: 8 }, (_, n) => ({ n }));

function each(pipeline: PipelineName, input: unknown, ...ways: Scenario['letters'][]): Scenario[] {
  return ways.map((letters) => ({ pipeline, input, letters }));
}

export const scenarios: readonly Scenario[] = [
  ...(['steps', 'brief', 'slow', 'sleeper', 'timein', 'loop', 'parent'] as const).flatMap((pipeline) =>
    each(pipeline, one, 'leave', 'leave'),
  ),
  // Its replay lasts long enough to meet what the first revision left in flight.
  ...each('sleeper', { n: 1 }, 'replay', 'replayFromTwoPlaces'),
  ...each('stuck', one, 'leave', 'leave'),
  ...each('parent', { ...one, ballast }, 'leave'),
  ...each('failing', one, 'leave', 'discard', 'replay', 'replayFromTwoPlaces'),
  ...each('partitions', rows, 'leave', 'replay'),
  ...each('rows', rows, 'leave', 'discard', 'replayFromTwoPlaces', 'replayOneByOne'),
  ...each('flowing', rows, 'leave', 'replay'),
  ...each('passages', rows, 'leave', 'replay', 'replayOneByOne'),
  ...each('limited', rows, 'leave'),
  ...each('large', one, 'leave', 'replay'),
  ...each('union', one, 'discard', 'replay'),
];

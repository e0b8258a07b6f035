import { Chart } from '../kernel/chart.ts';

const alreadyStopped = { guard: 'hasSettled' } as const;
const unionTakesIt = { guard: 'isTakenByUnion', actions: 'dropBranch' } as const;
const captureExits = { guard: 'isExit', target: 'exiting', actions: ['keepFailure', 'stopAllButReaders'] } as const;

const onFailure = [
  alreadyStopped,
  unionTakesIt,
  captureExits,
  { guard: 'mayOthersFinish', target: 'lingering', actions: ['keepFailure', 'loseNode'] },
  { target: 'failed', actions: ['keepFailure', 'loseNode'] },
] as const;

/** The nodes of one body: a pipeline, a round, or one side of a container. */
export const scopeChart = new Chart({
  id: 'body',
  initial: 'running',
  on: {
    'node.ready': { actions: 'launch' },
    'rows.offered': { actions: 'passRowsOn' },
    'node.ended': { actions: 'settleNode' },
    'owner.stopped': '.stopped',
  },
  states: {
    running: { on: { 'node.failed': onFailure, 'nodes.settled': 'succeeded' } },
    /** A node has failed. Those that do not need it finish, so that a replay can use their results. */
    lingering: { on: { 'node.failed': onFailure, 'nodes.settled': 'failed' } },
    /** A capture with `exitOnError` has failed. Only what reads its errors goes on. */
    exiting: {
      on: {
        'node.failed': [alreadyStopped, unionTakesIt, captureExits, { actions: ['keepFailure', 'loseNode'] }],
        'nodes.settled': 'failed',
      },
    },
    succeeded: { type: 'final', entry: 'giveResult' },
    failed: { type: 'final', entry: ['stopNodes', 'giveFailure'] },
    stopped: { type: 'final', entry: 'stopNodes' },
  },
});

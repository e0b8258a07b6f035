import type { ActorKind } from '@spillway/history';
import { createMachine } from 'xstate';
import { Chart } from './old-chart.ts';

type States = Record<string, Record<string, string>>;

const ends = { 'work.succeeded': 'succeeded', 'work.degraded': 'degraded', 'work.failed': 'failed' };
const stops = { 'work.cancelled': 'cancelled', 'work.abandoned': 'abandoned' };

/**
 * Any actor can be stopped, and can end straight from `pending`: with a result kept from before, or by being skipped.
 * The states listed here are those in between; each can also end.
 */
function lifecycle(id: string, states: States, exits: Record<string, string> = { ...ends, ...stops }): Chart {
  const all = { ...exits, ...(id !== 'run' && { 'work.skipped': 'skipped' }) };
  return new Chart(
    createMachine({
      id,
      initial: 'pending',
      states: {
        ...Object.fromEntries(Object.entries(states).map(([name, on]) => [name, { on: { ...on, ...all } }])),
        ...Object.fromEntries(Object.values(all).map((name) => [name, { type: 'final' as const }])),
      },
    }),
  );
}

const again = { 'attempt.queued': 'queued', 'retry.scheduled': 'waiting' };
const attempts: States = {
  pending: again,
  queued: { ...again, 'attempt.started': 'running' },
  running: again,
  waiting: again,
};
const enclosing: States = { pending: { 'body.started': 'running' }, running: {} };

const step = lifecycle('step', attempts);
const fanOut = lifecycle('fanOut', {
  pending: { 'input.arrived': 'splitting' },
  splitting: { 'input.split': 'running' },
  running: { 'units.settled': 'merging' },
  merging: {},
});

/** The one definition of each kind of actor's lifecycle. */
export const charts: Readonly<Record<ActorKind, Chart>> = {
  run: lifecycle('run', enclosing, { ...ends, 'work.cancelled': 'cancelled' }),
  step,
  source: step,
  reduce: step,
  assert: step,
  raise: step,
  chunk: step,
  part: lifecycle('part', { ...attempts, pending: { ...again, 'body.started': 'running' } }),
  losses: lifecycle('losses', { pending: {} }),
  union: lifecycle('union', { ...attempts, pending: { ...again, 'branches.settled': 'merging' }, merging: {} }),
  partition: fanOut,
  map: fanOut,
  mapBatches: fanOut,
  join: fanOut,
  vectorJoin: fanOut,
  timein: lifecycle('timein', {
    pending: { 'primary.started': 'tryingPrimary', 'primary.failed': 'fallingBack', 'time.expired': 'fallingBack' },
    tryingPrimary: { 'primary.failed': 'fallingBack', 'time.expired': 'fallingBack' },
    fallingBack: {},
  }),
  when: lifecycle('when', {
    pending: { 'condition.held': 'runningIfTrue', 'condition.failed': 'runningIfFalse' },
    runningIfTrue: {},
    runningIfFalse: {},
  }),
  loop: lifecycle('loop', enclosing),
  round: lifecycle('round', enclosing),
  capture: lifecycle('capture', enclosing),
  call: lifecycle('call', {
    pending: { 'body.started': 'running', 'child.requested': 'submitting' },
    running: {},
    submitting: {},
  }),
};

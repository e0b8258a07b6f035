import { Chart, type StateOf } from '@spillway/actors';

const serve = ['grantPermits', 'reservePermits', 'setAlarm'] as const;
const rest = ['returnPermits', 'setAlarm'] as const;
const fallIdle = { guard: 'isUnused', target: 'idle', actions: rest } as const;
const resume = [
  { guard: 'isStoreLost', target: 'cutOff', actions: serve },
  { target: 'throttling', actions: serve },
] as const;
const refuse = { actions: 'refuseUrgentCalls' } as const;
const setbacks = { 'key.paused': 'paused', 'store.lost': { ...refuse, target: 'cutOff' } } as const;

/** One worker's side of a rate limit. It is woken when its line, its permits or the free slots change, and by its alarm. */
export const limitChart = new Chart({
  id: 'rateLimit',
  initial: 'idle',
  states: {
    idle: { on: { 'limit.woken': [{ guard: 'isUnused', actions: rest }, ...resume], 'key.paused': 'paused' } },
    flowing: { on: { 'limit.woken': [fallIdle, { actions: serve }], 'permits.ranOut': 'throttling', ...setbacks } },
    throttling: { on: { 'limit.woken': [fallIdle, { actions: serve }], 'line.emptied': 'flowing', ...setbacks } },
    paused: {
      on: { 'limit.woken': [{ guard: 'isPaused', actions: rest }, fallIdle, ...resume], 'store.lost': refuse },
    },
    cutOff: { on: { 'limit.woken': [fallIdle, ...resume], ...setbacks } },
  },
});

export type LimitState = StateOf<typeof limitChart.config>;

export const limitStates = Object.keys(limitChart.config.states) as readonly LimitState[];

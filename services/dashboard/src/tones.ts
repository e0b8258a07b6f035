/** How a state is drawn. Each tone has a colour and a shape, so that none is told by colour alone. */
export type Tone = 'good' | 'warn' | 'bad' | 'active' | 'held' | 'idle' | 'stopped';

/** What a node is said to be in when it has no actor. */
export const notStarted = 'not started';

/** What is said of a chunk that succeeded without some of its rows. */
export const withFailedRows = 'with failed rows';

const tones: Readonly<Record<string, Tone>> = {
  succeeded: 'good',
  replayed: 'good',
  degraded: 'warn',
  [withFailedRows]: 'warn',
  failed: 'bad',
  open: 'bad',
  closed: 'good',
  flowing: 'good',
  probing: 'warn',
  cutOff: 'bad',
  throttling: 'held',
  paused: 'held',
  idle: 'idle',
  waiting: 'held',
  failing: 'bad',
  queued: 'idle',
  pending: 'idle',
  [notStarted]: 'idle',
  cancelled: 'stopped',
  abandoned: 'stopped',
  skipped: 'stopped',
  discarded: 'stopped',
};

export function toneOf(state: string): Tone {
  return tones[state] ?? 'active';
}

const ring = 'M6 1.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9';

/** Strokes in a box of 12 by 12. */
export const shapes: Readonly<Record<Tone, string>> = {
  good: 'M2 6.5l2.8 2.8L10 3',
  warn: 'M6 1.8l4.7 8.4H1.3z',
  bad: 'M2.5 2.5l7 7m0-7l-7 7',
  active: 'M3 1.8L10 6l-7 4.2z',
  held: 'M4 2v8m4-8v8',
  idle: ring,
  stopped: `${ring}M3 9l6-6`,
};

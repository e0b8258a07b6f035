import type { Clock } from '@spillway/base';
import type { Report, Reporter } from '@spillway/history';
import { nothing } from '@spillway/values';
import { expect, it } from 'vitest';
import { Race } from './race.ts';

const started: Report = { type: 'started', worker: 'b' };
const returned: Report = { type: 'returned', value: nothing };
const lost: Report = { type: 'lost', crashed: true };

/** A race whose call has begun, and what has come of it so far. */
function racing() {
  const events: string[] = [];
  let ring: (() => void) | undefined;
  let hedge: Reporter | undefined;
  const at: Clock['at'] = (_time, callback) => ((ring = callback), () => (ring = undefined));
  const race = new Race({
    clock: { now: () => 0, at, soon: (callback) => callback() },
    afterMs: 10,
    hedge: (_worker, report) => ((hedge = report), events.push('hedged'), () => events.push('hedge stopped')),
    won: () => undefined,
  });
  race.onWin = (_report, worker) => events.push(`won on ${worker}`);
  race.callBegan('a');
  const fail = () => race.callEnded(false, () => events.push('failure told'));
  return { race, events, fail, timePasses: () => ring?.(), hear: (report: Report) => void hedge?.(report) };
}

it('X3: a call that fails leaves the outcome to a hedge that runs', () => {
  const { events, fail, timePasses, hear } = racing();
  timePasses();
  hear(started);
  fail();
  hear(returned);
  expect(events).toEqual(['hedged', 'hedge stopped', 'won on b']);
});

it("X3: tells the call's failure once the hedge has given no result either", () => {
  const { events, fail, timePasses, hear } = racing();
  timePasses();
  hear(started);
  fail();
  expect(events).toEqual(['hedged']);
  hear(lost);
  expect(events).toEqual(['hedged', 'hedge stopped', 'failure told']);
});

it('X3: a failure does not wait for a hedge that has no permit yet', () => {
  const { events, fail, timePasses, hear } = racing();
  timePasses();
  hear(started);
  hear({ type: 'held', waitingFor: 'its turn' });
  fail();
  hear(returned);
  expect(events).toEqual(['hedged', 'hedge stopped', 'failure told']);
});

it('X3: does not hedge a call that waits for a limit', () => {
  const { race, events, timePasses } = racing();
  race.callHeld();
  timePasses();
  expect(events).toEqual([]);
});

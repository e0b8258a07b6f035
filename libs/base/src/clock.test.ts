import { expect, it } from 'vitest';
import { clockOf } from './clock.ts';
import { ServerClock } from './server-clock.ts';

function setUp() {
  const state = { time: 100, offset: 1_000_000 };
  const steady = { now: () => state.time, at: () => () => undefined, soon: () => undefined };
  return { state, clock: clockOf(steady, () => state.time + state.offset) };
}

it('turns times into dates and back', () => {
  const { state, clock } = setUp();
  state.time = 5100;
  expect([clock.date(), clock.dateOf(10_100), clock.timeOf(1_010_100, 1_000_100)]).toEqual([
    1_005_100, 1_010_100, 10_100,
  ]);
});

it('keeps the time of a date that was written before the clock was set forward, and not of one written after', () => {
  const { state, clock } = setUp();
  Object.assign(state, { time: 1100, offset: 1_030_000 });
  expect(clock.timeOf(1_010_100, 1_000_100)).toBe(10_100);
  expect(clock.timeOf(1_041_100, 1_031_100)).toBe(11_100);
});

it('starts a wait again, rather than stall, if the clock has been set back to before it was written', () => {
  const { state, clock } = setUp();
  Object.assign(state, { time: 1100, offset: 500_000 });
  expect(clock.timeOf(1_010_100, 1_000_100)).toBe(11_100);
});

it('forgets a jump forward that has been undone', () => {
  const { state, clock } = setUp();
  state.offset += 3_600_000;
  clock.date();
  Object.assign(state, { time: 2100, offset: 1_000_000 });
  expect(clock.timeOf(1_010_100, 1_000_100)).toBe(10_100);
});

it('keeps the rest of a jump forward that has been undone in part', () => {
  const { state, clock } = setUp();
  state.offset += 3_600_000;
  clock.date();
  Object.assign(state, { time: 2100, offset: state.offset - 30_000 });
  expect(clock.timeOf(1_010_100, 1_000_100)).toBe(10_100);
  expect(clock.timeOf(clock.date() + 5000, clock.date())).toBe(7100);
});

/** Each answer takes the next of `delays`: on the way there, and on the way back. */
function serverAhead(byMs: number, delays: [number, number][]) {
  let time = 0;
  const ask = async () => {
    const [there, back] = delays.shift() ?? [0, 0];
    time += there + back;
    return time - back + byMs;
  };
  return { clock: new ServerClock(() => time, ask, 0), errorMs: (date: number) => date - time - byMs };
}

it("finds a server's date, even if the first answer is slow on one leg", async () => {
  const { clock, errorMs } = serverAhead(30_000, [
    [0, 2000],
    [1, 1],
  ]);
  await clock.check();
  expect(errorMs(clock.date())).toBe(0);
});

it('is not disturbed by a slow answer from a server that it agrees with', async () => {
  const { clock, errorMs } = serverAhead(0, [[0, 2000]]);
  await clock.check();
  expect(errorMs(clock.date())).toBe(0);
});

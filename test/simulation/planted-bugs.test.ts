import { withChecksum } from '@spillway/engine';
import { expect, it } from 'vitest';
import { failuresAmong } from './seeds.ts';
import type { Sabotage } from './world.ts';

async function findsWith(sabotage: Sabotage, symptom: RegExp): Promise<void> {
  for await (const failure of failuresAmong(1, 100, sabotage)) {
    expect(failure).toMatch(/^Seed (\d+) failed\.[^]*SEEDS=\1 npx vitest run/);
    if (symptom.test(failure)) return;
  }
  expect.fail(`None of 100 seeds showed ${symptom}.`);
}

it('finds two results of one unit when appends are not fenced', () =>
  findsWith(
    {
      engine: (engine) => ({
        ...engine,
        logs: {
          ...engine.logs,
          // Creating a log is still checked, so that this is not found by a key submitted twice.
          append: (log, bytes, expected) => engine.logs.append(log, bytes, expected === 0 ? 0 : undefined),
        },
      }),
    },
    /a unit has two results/,
  ));

it('finds a run with no message when leases are acknowledged before the commit', () =>
  findsWith(
    {
      engine: (engine) => ({
        ...engine,
        queues: {
          ...engine.queues,
          consume: (queue, consumer) =>
            engine.queues.consume(queue, {
              hasRoom: () => consumer.hasRoom(),
              receive: (lease) => (lease.ack(), consumer.receive(lease)),
            }),
        },
      }),
    },
    /was acknowledged before its runs had ended/,
  ));

it('finds a parked run with no message when its wake is not stored', () =>
  findsWith(
    {
      engine: (engine) => ({
        ...engine,
        logs: {
          ...engine.logs,
          append: async (log, bytes, expected) =>
            /^wakes\/\d+$/.test(log) ? 1 : engine.logs.append(log, bytes, expected),
        },
      }),
    },
    /was acknowledged before its runs had ended/,
  ));

it('finds a run that never ends when a timer that fell due during a takeover is lost', () =>
  findsWith(
    {
      clock: (clock) => ({
        ...clock,
        at: (time, callback) => (time < clock.now() ? () => undefined : clock.at(time, callback)),
      }),
    },
    /no answer has come to: (run|result)/,
  ));

it('finds an accepted run that is lost when writes are acknowledged before they are synced', () =>
  findsWith({ skipsSync: true, focus: { fault: 'powerCut', pipeline: 'steps' } }, /There is no run/));

it('finds a wrong result when the checksums of blobs are not checked', () =>
  findsWith(
    {
      engine: (engine) => ({
        ...engine,
        blobs: {
          ...engine.blobs,
          get: async (owner, name) => withChecksum((await engine.blobs.get(owner, name)).subarray(0, -4)),
        },
      }),
      focus: { fault: 'damage', pipeline: 'large' },
    },
    /Damage changed the end/,
  ));

it('finds a healthy run that fails when a deadline does not move with the clock', () =>
  findsWith(
    {
      clock: (clock) => ({ ...clock, timeOf: (date) => date - clock.date() + clock.now() }),
      focus: { fault: 'clockStep', pipeline: 'brief', stepMs: 3_600_000 },
    },
    /missed a deadline that had not passed/,
  ));

it('finds a key that gives an old result when removals are not stored', () =>
  findsWith(
    {
      engine: (engine) => ({
        ...engine,
        logs: {
          ...engine.logs,
          last: async (log) => (log.startsWith('removed/') ? undefined : engine.logs.last(log)),
          append: (log, bytes, expected) =>
            engine.logs.append(log, bytes, log.startsWith('removed/') ? undefined : expected),
        },
      }),
    },
    /a removed run answered for its key/,
  ));

it('finds a lost wake when a slot is emptied of more than was read', () =>
  findsWith(
    {
      engine: (engine) => ({
        ...engine,
        logs: {
          ...engine.logs,
          remove: (log, upTo) => engine.logs.remove(log, /^wakes\/\d+$/.test(log) ? undefined : upTo),
        },
      }),
      focus: { fault: 'crash', pipeline: 'brief', delayMs: 300 },
    },
    /The wake of \w+ was lost/,
  ));

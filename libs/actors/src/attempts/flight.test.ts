import { expect, it, vi } from 'vitest';
import { Flights } from '../run/flights.ts';
import type { Run } from '../run/run.ts';
import { Flight, type Reportee } from './flight.ts';

/** A run with a task that waits for its entry to be stored. */
function withUnsentTask(): Flights {
  const flights = new Flights();
  new Flight({ flights } as Run, { kind: 'step' } as Reportee);
  return flights;
}

it('still counts a task that has not left when its worker drains, so that the run is not parked with work to do', () => {
  const flights = withUnsentTask();
  flights.windDown();
  expect(flights.size).toBe(1);
});

it('does not keep a pause waiting for a task that has not left', () => {
  const whenEmpty = vi.fn();
  withUnsentTask().close(whenEmpty);
  expect(whenEmpty).toHaveBeenCalledOnce();
});

import { charts, statechartOf } from '@spillway/actors';
import { breakerChart, limitChart } from '@spillway/executor';
import type { Statecharts } from '../insight-api.ts';

/** The lifecycle of each kind of actor, read from the machines that drive them. */
export const statecharts = Object.fromEntries(
  Object.entries({ ...charts, rateLimit: limitChart, breaker: breakerChart }).map(([kind, { config }]) => [
    kind,
    statechartOf(config),
  ]),
) as Statecharts;

import { charts, guardCharts, statechartOf } from '@spillway/actors';
import type { Statecharts } from '../insight-api.ts';

/** The lifecycle of each kind of actor, read from the machines that drive them. */
export const statecharts = Object.fromEntries(
  Object.entries({ ...charts, ...guardCharts }).map(([kind, { machine }]) => [kind, statechartOf(machine)]),
) as Statecharts;

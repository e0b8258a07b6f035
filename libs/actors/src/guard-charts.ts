import { createMachine } from 'xstate';
import { Chart } from './kernel/old-chart.ts';

export const limitStates = ['idle', 'flowing', 'throttling', 'paused', 'cutOff'] as const;
export const breakerStates = ['closed', 'open', 'probing'] as const;

export type LimitState = (typeof limitStates)[number];
export type BreakerState = (typeof breakerStates)[number];

const flowing = { 'line.emptied': 'flowing' };
const throttling = { 'permits.ranOut': 'throttling' };
const paused = { 'key.paused': 'paused' };
const cutOff = { 'store.lost': 'cutOff' };
const idle = { 'calls.ceased': 'idle' };

/** The lifecycles of the actors that outlive runs. A limit has one actor on each worker; a breaker's state is the cluster's. */
export const guardCharts: Readonly<Record<'rateLimit' | 'breaker', Chart>> = {
  rateLimit: new Chart(
    createMachine({
      id: 'rateLimit',
      initial: 'idle',
      states: {
        idle: { on: { ...flowing, ...throttling, ...paused, ...cutOff } },
        throttling: { on: { ...flowing, ...paused, ...cutOff, ...idle } },
        flowing: { on: { ...throttling, ...paused, ...cutOff, ...idle } },
        paused: { on: { ...flowing, ...throttling, ...cutOff, ...idle } },
        cutOff: { on: { ...flowing, ...throttling, ...paused, ...idle } },
      },
    }),
  ),
  breaker: new Chart(
    createMachine({
      id: 'breaker',
      initial: 'closed',
      states: {
        closed: { on: { 'failures.mounted': 'open' } },
        open: { on: { 'probe.started': 'probing', 'probe.succeeded': 'closed' } },
        probing: { on: { 'probe.succeeded': 'closed', 'probe.failed': 'open', 'probe.lost': 'open' } },
      },
    }),
  ),
};

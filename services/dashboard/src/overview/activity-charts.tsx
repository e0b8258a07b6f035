import type { ReactNode } from 'react';
import type { Activity, Overview } from 'spillway';
import { duration, number } from '../format.ts';
import { toneOf } from '../tones.ts';
import { Card } from '../ui/card.tsx';
import { TimeChart, type ChartSpec } from './time-chart.tsx';

const throughput: ChartSpec<Activity> = {
  label: 'Runs that ended, by status, over time',
  mark: 'bars',
  format: number,
  series: (['succeeded', 'degraded', 'failed', 'cancelled'] as const).map((status) => ({
    label: status,
    colour: `${toneOf(status)}-mark`,
    valueAt: (step) => step[status],
  })),
};

const latency: ChartSpec<Activity> = {
  label: 'The median and 99th percentile of the time that runs took, over time',
  mark: 'lines',
  format: duration,
  series: [
    { label: 'p50', colour: 'active-mark', valueAt: ({ p50Ms }) => p50Ms },
    { label: 'p99', colour: 'held-mark', dash: [5, 4], valueAt: ({ p99Ms }) => p99Ms },
  ],
};

export function ActivityCharts({ overview: { activity, stepMs } }: { readonly overview: Overview }): ReactNode {
  return (
    <div className="halves">
      <Card title="Throughput" aside={`runs ended per ${duration(stepMs)}`}>
        <TimeChart spec={throughput} points={activity} />
      </Card>
      <Card title="Latency" aside="from submission to end">
        <TimeChart spec={latency} points={activity} />
      </Card>
    </div>
  );
}

import { useEffect, useRef, type ReactNode } from 'react';
import uPlot from 'uplot';
import { moment } from '../format.ts';
import { useStore } from '../store.ts';
import { theme, themeColour } from '../theme.ts';
import { useWidth } from '../ui/use-width.ts';

export interface ChartSpec<Point> {
  readonly label: string;
  /** Bars are stacked, the first series lowest. */
  readonly mark: 'bars' | 'lines';
  readonly format: (value: number) => string;
  readonly series: readonly {
    readonly label: string;
    readonly colour: string;
    readonly dash?: number[];
    readonly valueAt: (point: Point) => number | undefined;
  }[];
}

interface TimeChartProps<Point> {
  readonly spec: ChartSpec<Point>;
  readonly points: readonly Point[];
}

/** A stack is drawn as running totals, the tallest first, so that each bar covers the foot of the one before. */
function columnsOf<Point extends { at: number }>({ spec, points }: TimeChartProps<Point>): uPlot.AlignedData {
  let below = points.map(() => 0);
  const columns = spec.series.map(({ valueAt }) => {
    if (spec.mark === 'lines') return points.map((point) => valueAt(point) ?? null);
    below = points.map((point, at) => (below[at] ?? 0) + (valueAt(point) ?? 0));
    return points.map((point, at) => (valueAt(point) ? below[at] : null));
  });
  return [points.map(({ at }) => at / 1000), ...columns.reverse()];
}

function optionsOf<Point>(
  spec: ChartSpec<Point>,
  width: number,
  pointAt: (index: number) => Point | undefined,
): uPlot.Options {
  const { mark, format } = spec;
  const axis = {
    stroke: themeColour('muted'),
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
  };
  const series = spec.series.map(({ label, colour, dash, valueAt }): uPlot.Series => ({
    label,
    stroke: themeColour(colour),
    value: (_plot, _value, _series, index) => {
      const point = index === null ? undefined : pointAt(index);
      const value = point && valueAt(point);
      return value === undefined ? '' : format(value);
    },
    ...(mark === 'bars'
      ? {
          fill: themeColour(colour),
          width: 0,
          paths: uPlot.paths.bars?.({ size: [0.75, 24] }),
          points: { show: false },
        }
      : { width: 1.5, dash, points: { show: true, size: 4, fill: themeColour(colour) } }),
  }));
  return {
    width,
    height: 190,
    padding: [10, 16, 0, 0],
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { y: { range: (_plot, _least, most) => [0, Math.max(4, most * 1.1)] } },
    axes: [
      {
        ...axis,
        size: 26,
        space: 70,
        grid: { show: false },
        values: '{HH}:{mm}',
        incrs: [60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600],
      },
      {
        ...axis,
        size: 56,
        grid: { stroke: themeColour('line'), width: 1 },
        values: (_plot, ticks) => ticks.map(format),
      },
    ],
    series: [
      { label: 'Time', value: (_plot, seconds: number | null) => (seconds === null ? '' : moment(seconds * 1000)) },
      ...series.reverse(),
    ],
  };
}

export function TimeChart<Point extends { at: number }>({ spec, points }: TimeChartProps<Point>): ReactNode {
  const [frame, width] = useWidth();
  const currentTheme = useStore(theme);
  const plot = useRef<uPlot>(null);
  const latest = useRef(points);

  useEffect(() => {
    if (!frame.current || width === 0) return;
    const options = optionsOf(spec, width, (index) => latest.current[index]);
    const made = (plot.current = new uPlot(options, columnsOf({ spec, points: latest.current }), frame.current));
    return () => made.destroy();
  }, [frame, spec, width, currentTheme]);

  useEffect(() => {
    latest.current = points;
    plot.current?.setData(columnsOf({ spec, points }));
  }, [spec, points]);

  return <div ref={frame} className="time-chart" role="img" aria-label={spec.label} />;
}

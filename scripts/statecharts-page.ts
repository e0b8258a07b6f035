import { join } from 'node:path';
import {
  charts,
  earlyInputChart,
  outflowChart,
  scopeChart,
  statechartOf,
  type ChartConfig,
  type Transitions,
} from '@spillway/actors';
import { breakerChart, limitChart, workerCharts } from '@spillway/executor';
import { ownershipChart } from '@spillway/journal';
import type { Statechart } from 'spillway';
import { root } from './dist.ts';

type Transition = Statechart['transitions'][number];

export const statechartsPath = join(root, 'docs/statecharts.md');

const introduction = `# Statecharts

<!-- Written by scripts/statecharts.ts. -->

These are drawn from the XState charts that run Spillway; [Architecture](architecture.md#charts) says how. A diagram has the
changes of state, and an arrow that leaves \`active\` applies to every state in it. The table under it has all that an event does.
Of the rows for one state and event, the first whose guard holds is taken, and those of *any* state come last.
A part that runs a pipeline follows the chart of a call.
`;

export function statechartsPage(): string {
  const all = {
    ...charts,
    earlyInput: earlyInputChart,
    outflow: outflowChart,
    body: scopeChart,
    ownership: ownershipChart,
    ...workerCharts,
    rateLimit: limitChart,
    breaker: breakerChart,
  };
  const kindsByChart = new Map<ChartConfig, string[]>();
  for (const [kind, { config }] of Object.entries(all))
    kindsByChart.set(config, [...(kindsByChart.get(config) ?? []), kind]);
  const sections = [...kindsByChart].map(([config, kinds]) =>
    [
      `## ${kinds.join(', ')}`,
      `\`\`\`mermaid\n${asMermaid(statechartOf(config))}\n\`\`\``,
      `<details><summary>Guards and actions</summary>\n\n${asTable(config)}\n\n</details>\n`,
    ].join('\n\n'),
  );
  return [introduction, ...sections].join('\n');
}

function asTable({ on, states }: ChartConfig): string {
  const listed = (names: string | readonly string[] = []): string => [names].flat().join(', ');
  const rowsOf = (state: string, transitions: Transitions = {}): string[][] =>
    Object.entries(transitions).flatMap(([event, given]) =>
      [given].flat().map((each) => {
        const { guard = '', actions, target = '' } = typeof each === 'string' ? { target: each } : each;
        return [state, event, guard, listed(actions), target.replace('.', '')];
      }),
    );
  const rows = Object.entries(states).flatMap(([name, state]) => [
    ...(['entry', 'exit'] as const).flatMap((when) =>
      state[when] ? [[name, `*${when}*`, '', listed(state[when]), '']] : [],
    ),
    ...rowsOf(name, state.on),
  ]);
  const head = ['In', 'On', 'If', 'Does', 'Goes to'];
  return [head, head.map(() => '---'), ...rows, ...rowsOf('*any*', on)]
    .map((row) => `| ${row.join(' | ')} |`)
    .join('\n');
}

/** An end that every state has is drawn once, from a box around them. */
function asMermaid({ initial, states, transitions }: Statechart): string {
  const active = states.filter(({ isFinal }) => !isFinal).map(({ name }) => name);
  const isSharedEnd = ({ event, to }: Transition): boolean =>
    !active.includes(to) &&
    transitions.filter((other) => other.event === event && other.to === to).length === active.length;
  const arrow = ({ from, to, event }: Transition): string => `${from} --> ${to}: ${event}`;
  const indented = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

  const inner = [`[*] --> ${initial}`, ...transitions.filter((each) => !isSharedEnd(each)).map(arrow)];
  const ends = new Set(transitions.filter(isSharedEnd).map((each) => arrow({ ...each, from: 'active' })));
  const body = ends.size === 0 ? inner : ['state active {', ...indented(inner), '}', ...ends];
  return ['stateDiagram-v2', ...indented(body)].join('\n');
}

import { join } from 'node:path';
import { statecharts, type Statechart } from 'spillway';
import { root } from './dist.ts';

type Transition = Statechart['transitions'][number];

export const architecturePage = join(root, 'docs/architecture.md');

const marker = '<!-- The rest of this page is written by scripts/statecharts.ts. -->';

/** The page, with all after its marker drawn afresh from the machines. */
export function withStatecharts(page: string): string {
  const at = page.indexOf(marker);
  if (at < 0) throw new Error(`${architecturePage} has no place for the statecharts. End it with: ${marker}`);

  const kindsByDiagram = new Map<string, string[]>();
  for (const [kind, chart] of Object.entries<Statechart>(statecharts)) {
    const diagram = asMermaid(chart);
    kindsByDiagram.set(diagram, [...(kindsByDiagram.get(diagram) ?? []), kind]);
  }
  const sections = [...kindsByDiagram].map(
    ([diagram, kinds]) => `### ${kinds.join(', ')}\n\n\`\`\`mermaid\n${diagram}\n\`\`\`\n`,
  );
  return `${page.slice(0, at)}${marker}\n\n${sections.join('\n')}`;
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

import { addTo } from '@spillway/base';
import { lastName } from '@spillway/history';
import type { Explanation, NodeExplanation } from 'spillway';
import { plain } from '../terminal/text.ts';
import { fatePhrases, settingPhrases, worstCasePhrase } from './phrases.ts';

/** A flowchart, with containers as subgraphs and the single points of failure in red. Names appear only in labels. */
export function asMermaid({ pipeline, worstCase, singlePoints, nodes }: Explanation): string[] {
  const ids = new Map([[pipeline, 'input'], ...nodes.map(({ path }, at) => [path, `n${at}`] as const)]);
  const members = new Map<string, NodeExplanation[]>();
  for (const node of nodes) addTo(members, node.container ?? pipeline, node);
  const draw = (container: string, indent: string): string[] =>
    (members.get(container) ?? []).flatMap((node) => {
      const { path, kind, side } = node;
      const title = `${lastName(path)} (${side === undefined ? kind : `${kind} in ${side}`})`;
      if (members.has(path)) {
        const heading = label([[title, ...settingPhrases(node)].join(', ')]);
        return [`${indent}subgraph ${ids.get(path)} [${heading}]`, ...draw(path, `${indent}  `), `${indent}end`];
      }
      const fates = fatePhrases(node).map((phrases) => phrases.join(': '));
      return [`${indent}${ids.get(path)}[${label([title, ...settingPhrases(node), ...fates])}]`];
    });
  // An arrow from a subgraph to a node inside it cannot be laid out.
  const arrows = nodes.flatMap(({ path, reads }) =>
    reads
      .filter((read) => read === pipeline || !path.startsWith(`${read}/`))
      .map((read) => `  ${ids.get(read)} --> ${ids.get(path)}`),
  );
  return [
    'flowchart TD',
    `  input([${label([pipeline, `Worst-case time: ${worstCasePhrase(worstCase)}`])}])`,
    ...draw(pipeline, '  '),
    ...arrows,
    '  classDef singlePoint stroke:#d1242f,stroke-width:3px',
    ...singlePoints.map((path) => `  class ${ids.get(path)} singlePoint`),
  ];
}

/** Mermaid reads HTML, Markdown, icons and even `direction TB` inside quotes, but never in an entity. */
function label(lines: readonly string[]): string {
  const escaped = (line: string): string =>
    plain(line).replace(/[^\p{L}\p{N} ,./()-]|(?<=direction) /gu, (character) => `#${character.codePointAt(0)};`);
  return `"${lines.map(escaped).join('<br>')}"`;
}

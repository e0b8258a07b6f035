import type { Explanation, NodeExplanation } from 'spillway';
import { plain } from '../terminal/text.ts';
import { duration } from '../terminal/time.ts';
import { fatePhrases, settingPhrases, worstCasePhrase } from './phrases.ts';

export function asText({ pipeline, kind, worstCase, singlePoints, nodes }: Explanation): string[] {
  return [
    `What happens to a run of ${pipeline} if a node fails (as ${kind}) or times out:`,
    ...nodes.flatMap(linesOf),
    '',
    `Worst-case time: ${worstCasePhrase(worstCase)}.`,
    `Single points of failure:${singlePoints.length > 0 ? '' : ' none.'}`,
    ...singlePoints.map((path) => `  ${path}`),
  ].map(plain);
}

function linesOf(node: NodeExplanation): string[] {
  const { path, kind, side, origin, worstCase } = node;
  const facts = [
    side === undefined ? kind : `${kind} in ${side}`,
    ...(origin === undefined ? [] : [origin]),
    ...settingPhrases(node),
    ...(worstCase.ms ? [`at most ${duration(worstCase.ms)}`] : []),
  ];
  const fates = fatePhrases(node).map(([trouble, fate]) => `  ${trouble.padEnd(9)}  ${fate}`);
  if (node.breaker)
    fates.push('  when open  it fails at once in a primary or a run that is not durable, and otherwise waits');
  return ['', `${path} (${facts.join(', ')})`, ...fates];
}

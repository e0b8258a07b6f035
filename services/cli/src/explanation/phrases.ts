import { isFatal } from '@spillway/base';
import type { Fate, LossKind, NodeExplanation, WorstCase } from 'spillway';
import { counted, number } from '../terminal/text.ts';
import { duration } from '../terminal/time.ts';

type Kind = NodeExplanation['kind'];

const units: Partial<Record<Kind, string>> = {
  map: 'row',
  mapBatches: 'batch',
  filter: 'row',
  flatMap: 'row',
  sink: 'batch',
  partition: 'partition',
  join: 'key',
  vectorJoin: 'row',
};

const withoutNulls: readonly Kind[] = ['filter', 'flatMap', 'sink'];

const absorptions: Readonly<Record<LossKind, (by: string, unit: string, nulled: string) => string>> = {
  ignored: (_, unit, nulled) => `the ${unit} ${nulled}`,
  logged: (_, unit, nulled) => `it is logged, and the ${unit} ${nulled}`,
  deadLetter: (_, unit) => `the ${unit} is held as a dead letter`,
  branch: (by) => (by ? `the union ${by} goes on without it` : 'the run goes on, since only a fallback reads it'),
  partition: (by) => `${by} drops the partition`,
  key: (_, unit) => `the ${unit} is not joined`,
  fallback: (by) => `${by} falls back`,
  captured: (by) => `${by} captures it`,
};

/** Each sort of trouble that the node can have, and what becomes of it. */
export function fatePhrases(node: NodeExplanation): [trouble: string, fate: string][] {
  const { kind, fails, allFail, timesOut } = node;
  const troubles = [
    [allFail ? 'one fails' : 'fails', fails],
    ['all fail', allFail],
    ['times out', timesOut],
  ] as const;
  return troubles.flatMap(([trouble, fate]) => (fate ? [[trouble, phraseOf(fate, kind)]] : []));
}

/** What bounds and protects the node. */
export function settingPhrases(node: NodeExplanation): string[] {
  const { callee, isFolded, timeoutMs, deadlineMs, timeinMs, rateLimit, breaker, hedgeAfterMs, unknown } = node;
  return [
    callee !== undefined && `runs ${callee}${isFolded ? ', whose nodes are listed above' : ''}`,
    timeinMs !== undefined && `primary gets ${duration(timeinMs)}`,
    timeoutMs !== undefined && `timeout ${duration(timeoutMs)}`,
    deadlineMs !== undefined && `deadline ${duration(deadlineMs)}`,
    node.stopsEarly && 'fails if its first 100 or more rows all do',
    ...[rateLimit ?? []].flat().map(({ key, perSecond, perMinute, hasCost }) => {
      const period = perSecond === undefined ? 'minute' : 'second';
      return `rate limit ${key} of ${perSecond ?? perMinute} a ${period}${hasCost ? ', by cost' : ''}`;
    }),
    breaker && breakerPhrase(breaker),
    hedgeAfterMs !== undefined && `hedged after ${duration(hedgeAfterMs)}`,
    unknown && `${unknown.join(' and ')} known only at run time`,
  ].filter((phrase) => typeof phrase === 'string');
}

function breakerPhrase({ key, resetMs, failures, giveUpAfterMs }: NonNullable<NodeExplanation['breaker']>): string {
  const opens = `breaker ${key} opens for ${duration(resetMs)} after ${counted(failures, 'failure')}`;
  if (giveUpAfterMs === undefined) return opens;
  return `${opens} and ${giveUpAfterMs === Infinity ? 'never gives up' : `gives up after ${duration(giveUpAfterMs)}`}`;
}

export function worstCasePhrase(time: WorstCase): string {
  return time.ms === undefined ? `no bound, since ${time.unbounded}` : duration(time.ms);
}

function phraseOf(fate: Fate, kind: Kind): string {
  const { retries, afterMs, cutShortBy, fallsShort, overdue = [] } = fate;
  const never = isFatal(fate) ? `as ${fate.kind}, which is never retried` : 'not retried';
  const retried = retries === 0 ? never : `retried ${retries === 1 ? 'once' : `${number(retries)} times`}`;
  if (fate.status === 'hangs') return 'nothing limits its time, so the run hangs';
  if (fate.status === 'succeeded') return 'the child run fails on its own, and this run never sees it';
  const time = afterMs ? duration(afterMs) : undefined;
  const end = cutShortBy
    ? `, cut short by ${cutShortBy}${time ? ` at ${time}` : ''}`
    : time
      ? `, given up after ${time}`
      : '';
  const short = fallsShort.map((path) => `too little is left of ${path}; `).join('');
  const late = overdue.map((path) => `${path} runs out of time; `).join('');
  return `${retried}${end}; ${late}${short}${endOf(fate, kind)}`;
}

function endOf({ loss, by }: Fate, kind: Kind): string {
  const nulled = withoutNulls.includes(kind) ? 'is left out' : 'becomes null';
  if (loss) return absorptions[loss](by.join(' and '), units[kind] ?? 'result', nulled);
  return by.length > 0 ? `${by.join(' and ')} captures it, and then THE RUN FAILS` : 'THE RUN FAILS';
}

import { pathPattern, planMeanings } from '@spillway/history';
import type { ReactNode } from 'react';
import type { PlannedWork, RunOutcome } from 'spillway';
import type { Replayed } from '../api/answers.ts';
import { counted, number } from '../format.ts';
import { hrefs } from '../route.ts';
import { Cause } from '../ui/failure.tsx';
import { StateBadge } from '../ui/state.tsx';
import { Table, type Column } from '../ui/table.tsx';

const mostListed = 100;

type Step = PlannedWork & { readonly count: number };

const planColumns: Column<Step>[] = [
  { heading: 'Node', kind: 'code', cell: ({ path }) => path },
  {
    heading: 'What it would do',
    kind: 'prose',
    cell: ({ action }) => <span className={action === 'refuse' ? 'alarming' : undefined}>{planMeanings[action]}</span>,
  },
  { heading: 'Times', kind: 'number', cell: ({ count }) => number(count) },
];

export function Plans({ items: outcomes, leftOut = 0 }: Replayed): ReactNode {
  const steps = new Map<string, Step>();
  for (const work of outcomes.flatMap(({ plan = [] }) => plan)) {
    const path = pathPattern(work.path);
    const key = `${work.action} ${path}`;
    steps.set(key, { path, action: work.action, count: (steps.get(key)?.count ?? 0) + 1 });
  }
  return (
    <>
      <p>
        Nothing was run. A replay would touch {counted(outcomes.length + leftOut, 'run')}
        {leftOut > 0 && `. These are the plans of ${number(outcomes.length)}`}:
      </p>
      <Table label="Plan" rows={[...steps.values()]} columns={planColumns} empty="There is nothing to do." />
    </>
  );
}

const outcomeColumns: Column<RunOutcome>[] = [
  { heading: 'Run', kind: 'code', cell: ({ id }) => <a href={hrefs.run(id)}>{id}</a> },
  { heading: 'Status', cell: ({ status }) => <StateBadge state={status} /> },
  { heading: 'Revision', kind: 'number', cell: ({ revision }) => revision },
  {
    heading: 'Still wrong',
    kind: 'prose',
    cell: ({ losses, failure = losses[0]?.failure }) => (failure ? <Cause of={failure} /> : 'Nothing'),
  },
];

export function Outcomes({ items: outcomes, counts, leftOut = 0 }: Replayed): ReactNode {
  const healed = outcomes.filter(({ status }) => status === 'succeeded');
  const rest = outcomes.filter(({ status }) => status !== 'succeeded');
  return (
    <>
      <p>
        {number(counts.succeeded ?? 0)} of {counted(outcomes.length + leftOut, 'run')} healed.
        {outcomes.length > mostListed && ` The first ${mostListed} are listed.`}
      </p>
      <Table label="Outcomes" rows={[...rest, ...healed].slice(0, mostListed)} columns={outcomeColumns} />
    </>
  );
}

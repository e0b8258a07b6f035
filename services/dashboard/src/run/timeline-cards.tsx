import { useState, type ReactNode } from 'react';
import type { RevisionInfo, RunView } from 'spillway';
import { counted, duration, moment, number } from '../format.ts';
import { Card } from '../ui/card.tsx';
import { Empty, Loaded } from '../ui/notices.tsx';
import { Select } from '../ui/select.tsx';
import { StateBadge } from '../ui/state.tsx';
import { Table, type Column } from '../ui/table.tsx';
import { AttemptsChart } from './attempts-chart.tsx';
import { useTimeline } from './use-timeline.ts';

const columns: Column<RevisionInfo>[] = [
  { heading: 'Revision', cell: ({ revision }) => `#${revision}` },
  { heading: 'Status', cell: ({ status }) => <StateBadge state={status} /> },
  { heading: 'Letters replayed', kind: 'number', cell: ({ letters }) => (letters > 0 ? number(letters) : '–') },
  { heading: 'Started', kind: 'number', cell: ({ startedAt }) => moment(startedAt) },
  { heading: 'Took', kind: 'number', cell: ({ startedAt, endedAt }) => endedAt && duration(endedAt - startedAt) },
];

interface TimelineCardsProps {
  readonly run: RunView;
  readonly selectedPath: string;
  readonly onSelect: (path: string) => void;
}

export function TimelineCards({ run, ...selection }: TimelineCardsProps): ReactNode {
  const timeline = useTimeline(run, { limit: 1000 });
  const [chosen, setChosen] = useState<string>();
  const { revisions = [], leftOut = 0 } = timeline.data ?? {};
  const shown = revisions.find(({ revision }) => String(revision) === chosen) ?? revisions.at(-1);
  const options = revisions.map(({ revision }) => [String(revision), `Revision ${revision}`] as const);
  const aside = (
    <>
      {leftOut > 0 && `${counted(leftOut, 'event')} left out`}
      {revisions.length > 1 && (
        <Select label="Revision" options={options} value={String(shown?.revision)} onChange={setChosen} />
      )}
    </>
  );
  return (
    <>
      <Card title="Timeline" aside={aside}>
        <Loaded from={timeline}>
          {({ events }) =>
            shown ? (
              <AttemptsChart revision={shown} events={events} {...selection} />
            ) : (
              <Empty>No worker has begun this run.</Empty>
            )
          }
        </Loaded>
      </Card>
      {revisions.length > 0 && (
        <Card title="Revisions" flush>
          <Table label="Revisions" rows={revisions} columns={columns} />
        </Card>
      )}
    </>
  );
}

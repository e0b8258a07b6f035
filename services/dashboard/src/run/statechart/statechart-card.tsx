import { lastName } from '@spillway/history';
import type { ReactNode } from 'react';
import type { ActorEvent, ActorView, RunView, Statecharts } from 'spillway';
import { useApi } from '../../api/use-api.ts';
import { duration, moment } from '../../format.ts';
import { Card } from '../../ui/card.tsx';
import { Cause } from '../../ui/failure.tsx';
import { Loaded } from '../../ui/notices.tsx';
import { StateBadge } from '../../ui/state.tsx';
import { Table, type Column } from '../../ui/table.tsx';
import { unitNames } from '../actors.ts';
import { StatechartDiagram } from './statechart-diagram.tsx';
import { useTimeline } from '../use-timeline.ts';

function columnsOf(events: readonly ActorEvent[]): Column<ActorEvent>[] {
  const timeOf = (event: ActorEvent): string => {
    const first = events.find(({ revision }) => revision === event.revision) ?? event;
    return first === event ? moment(event.at) : `+${duration(event.at - first.at)}`;
  };
  return [
    { heading: 'At', kind: 'number', cell: timeOf },
    { heading: 'State', cell: ({ state }) => <StateBadge state={state} /> },
    { heading: 'Rev.', kind: 'number', cell: ({ revision }) => revision },
    { heading: 'Try', kind: 'number', cell: ({ attempt }) => attempt },
    {
      heading: 'Failure',
      kind: 'prose',
      cell: ({ failure }) => failure && <Cause of={{ message: failure.message }} />,
    },
  ];
}

export function StatechartCard({ run, actor }: { readonly run: RunView; readonly actor: ActorView }): ReactNode {
  const charts = useApi<Statecharts>('/statecharts', { everyMs: false });
  const history = useTimeline(run, { path: actor.path, limit: 200 });
  const visited = history.data?.events.filter(({ revision }) => revision === actor.revision).map(({ state }) => state);
  return (
    <Card title="Statechart" aside={`${unitNames[actor.kind] ?? actor.kind} ${lastName(actor.path)}`} flush>
      <div className="card-body">
        <Loaded from={charts}>
          {(byKind) => <StatechartDiagram chart={byKind[actor.kind]} current={actor.state} visited={visited ?? []} />}
        </Loaded>
      </div>
      <Loaded from={history}>
        {({ events }) => (
          <Table label="History" rows={events} columns={columnsOf(events)} empty="No state is recorded yet." />
        )}
      </Loaded>
    </Card>
  );
}

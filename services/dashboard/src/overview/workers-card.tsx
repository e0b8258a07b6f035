import type { ReactNode } from 'react';
import type { Page, WorkerInfo } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { moment, number } from '../format.ts';
import { Card } from '../ui/card.tsx';
import { Loaded } from '../ui/notices.tsx';
import { Table, type Column } from '../ui/table.tsx';

const columns: Column<WorkerInfo>[] = [
  {
    heading: 'Worker',
    kind: 'code',
    cell: ({ id, host, pid }) => <span title={`Process ${pid} on ${host}`}>{id}</span>,
  },
  { heading: 'Pipelines', kind: 'prose', cell: ({ pipelines }) => pipelines.join(', ') },
  { heading: 'Pools', cell: ({ pools }) => pools.join(', ') },
  { heading: 'Version', cell: ({ version }) => version ?? '–' },
  { heading: 'Slots', kind: 'number', cell: ({ concurrency }) => number(concurrency) },
  { heading: 'Started', kind: 'number', cell: ({ startedAt }) => moment(startedAt) },
];

export function WorkersCard(): ReactNode {
  const workers = useApi<Page<WorkerInfo>>('/workers', { everyMs: 10_000 });
  const empty = (
    <>
      No worker is running. Start one with <code>spillway worker MODULE</code>.
    </>
  );
  return (
    <Card title="Workers" flush>
      <Loaded from={workers}>
        {({ items }) => <Table label="Workers" rows={items} columns={columns} empty={empty} />}
      </Loaded>
    </Card>
  );
}

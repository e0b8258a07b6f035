import type { ReactNode } from 'react';
import type { Overview } from 'spillway';
import { number } from '../format.ts';
import { Card } from '../ui/card.tsx';
import { Table, type Column } from '../ui/table.tsx';

interface Queue {
  readonly name: string;
  readonly holds: string;
  readonly waiting: number;
  readonly running?: number;
}

const columns: Column<Queue>[] = [
  { heading: 'Queue', kind: 'code', cell: ({ name }) => name },
  { heading: 'Holds', cell: ({ holds }) => holds },
  { heading: 'Waiting', kind: 'number', cell: ({ waiting }) => number(waiting) },
  { heading: 'Running', kind: 'number', cell: ({ running }) => (running === undefined ? '–' : number(running)) },
];

export function BacklogCard({ overview: { pools, queued } }: { readonly overview: Overview }): ReactNode {
  const queues = [
    ...pools.map(({ pool, ...counts }) => ({ name: pool, holds: "a pool's tasks", ...counts })),
    ...queued
      .filter(({ batches }) => batches > 0)
      .map(({ pipeline, batches }) => ({ name: pipeline, holds: 'batches of runs', waiting: batches })),
  ];
  return (
    <Card title="Backlog" flush>
      <Table label="Backlog" rows={queues} columns={columns} empty="Nothing is waiting." />
    </Card>
  );
}

import type { ReactNode } from 'react';
import type { Loss, RunOutcome, RunView } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { number } from '../format.ts';
import { hrefs } from '../route.ts';
import { Card } from '../ui/card.tsx';
import { Cause } from '../ui/failure.tsx';
import { Loaded } from '../ui/notices.tsx';
import { Table, type Column } from '../ui/table.tsx';
import { versionOf } from './actors.ts';

function columnsOf(id: string): Column<Loss>[] {
  return [
    {
      heading: 'Actor',
      kind: 'code',
      cell: ({ path, failure }) => <a href={hrefs.run(id, path.includes('*') ? failure.path : path)}>{path}</a>,
    },
    { heading: 'Loss', cell: ({ kind }) => kind },
    { heading: 'Count', kind: 'number', cell: ({ count }) => number(count) },
    { heading: 'Cause', kind: 'prose', cell: ({ failure }) => <Cause of={failure} /> },
  ];
}

/** For a degraded run. */
export function RunLosses({ run }: { readonly run: RunView }): ReactNode {
  const outcome = useApi<RunOutcome>(`/runs/${run.id}/result`, {
    query: { value: false },
    everyMs: false,
    version: versionOf(run),
  });
  const count = outcome.data?.losses.length ?? 0;
  return (
    <Card title="What this run went on without" aside={count > 1 && `in ${number(count)} places`} flush>
      <div className="short">
        <Loaded from={outcome}>
          {({ losses }) => <Table label="Losses" rows={losses} columns={columnsOf(run.id)} empty="Nothing." />}
        </Loaded>
      </div>
    </Card>
  );
}

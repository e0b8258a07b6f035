import type { ReactNode } from 'react';
import type { DeadLetter, Failure } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { moment } from '../format.ts';
import { hrefs } from '../route.ts';
import { Card } from '../ui/card.tsx';
import { Facts } from '../ui/facts.tsx';
import { Cause, FailureDetails } from '../ui/failure.tsx';
import { Loaded } from '../ui/notices.tsx';
import { PageHeader } from '../ui/page-header.tsx';
import { StateBadge } from '../ui/state.tsx';
import { Table, type Column } from '../ui/table.tsx';
import { LetterInput } from './letter-input.tsx';

const columns: Column<Failure>[] = [
  { heading: 'At', cell: ({ at }) => moment(at) },
  { heading: 'Attempt', kind: 'number', cell: ({ attempt }) => attempt },
  { heading: 'Cause', kind: 'prose', cell: (failure) => <Cause of={failure} /> },
  { heading: 'Worker', kind: 'code', cell: ({ worker }) => worker },
];

export function LetterPage({ id }: { readonly id: string }): ReactNode {
  const loading = useApi<DeadLetter>(`/letters/${id}`, { everyMs: false });
  const detail = (
    <>
      <code className="muted">{id}</code>
      {loading.data && <StateBadge state={loading.data.state} />}
    </>
  );
  return (
    <>
      <PageHeader title="Dead letter" detail={detail} />
      <Loaded from={loading}>
        {(letter) => (
          <>
            <div className="halves">
              <Card title="Cause">
                <Facts
                  of={{
                    Run: <a href={hrefs.run(letter.runId, letter.path)}>{letter.runId}</a>,
                    Pipeline: letter.pipeline,
                    'Last failed': moment(letter.at),
                  }}
                />
                <FailureDetails failure={letter.failure} isPast={letter.state === 'replayed'} />
              </Card>
              <Card title="Input">
                <LetterInput letter={letter} />
              </Card>
            </div>
            <Card title="Attempts" flush>
              <Table label="Attempts" rows={letter.failures} columns={columns} />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

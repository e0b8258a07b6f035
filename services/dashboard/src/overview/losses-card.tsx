import type { ReactNode } from 'react';
import type { LossKind, LossTotal, Page } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { moment, number } from '../format.ts';
import { hrefs } from '../route.ts';
import { Card } from '../ui/card.tsx';
import { Cause } from '../ui/failure.tsx';
import { Loaded } from '../ui/notices.tsx';
import { Table, type Column } from '../ui/table.tsx';

const kindsWithLetters: readonly LossKind[] = ['deadLetter', 'branch', 'partition', 'key'];

function hrefOf({ pipeline, path, kind }: LossTotal): string {
  return kindsWithLetters.includes(kind)
    ? hrefs.letters({ pipeline, path })
    : hrefs.runs({ pipeline, status: 'degraded' });
}

const columns: Column<LossTotal>[] = [
  { heading: 'Node', kind: 'code', cell: (loss) => <a href={hrefOf(loss)}>{loss.path}</a> },
  { heading: 'Latest cause', kind: 'prose', cell: (loss) => <Cause of={loss} /> },
  { heading: 'Lost', kind: 'number', cell: ({ count }) => number(count) },
  { heading: 'Runs', kind: 'number', cell: ({ runs }) => number(runs) },
  { heading: 'Last', kind: 'number', cell: ({ lastAt }) => moment(lastAt) },
];

export function LossesCard(): ReactNode {
  const losses = useApi<Page<LossTotal>>('/losses', { everyMs: 10_000 });
  return (
    <Card title="Losses" aside="work that runs went on without, in the last day" flush>
      <Loaded from={losses}>
        {({ items }) => (
          <Table
            label="Losses"
            rows={items}
            columns={columns}
            keyOf={({ path, kind }) => `${path} ${kind}`}
            empty="Nothing was lost."
          />
        )}
      </Loaded>
    </Card>
  );
}

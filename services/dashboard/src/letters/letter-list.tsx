import type { ReactNode } from 'react';
import type { Page } from 'spillway';
import type { ListedLetter } from '../api/answers.ts';
import { useApi } from '../api/use-api.ts';
import { moment } from '../format.ts';
import type { Query } from '../query-string.ts';
import { hrefs } from '../route.ts';
import { Card } from '../ui/card.tsx';
import { Cause } from '../ui/failure.tsx';
import { Loaded } from '../ui/notices.tsx';
import { Pager } from '../ui/pager.tsx';
import { Table, type Column } from '../ui/table.tsx';

const columns: Column<ListedLetter>[] = [
  { heading: 'Letter', kind: 'code', cell: ({ id }) => <a href={hrefs.letter(id)}>{id}</a> },
  { heading: 'Actor', kind: 'code', cell: ({ runId, path }) => <a href={hrefs.run(runId, path)}>{path}</a> },
  { heading: 'Cause', kind: 'prose', cell: ({ failure }) => <Cause of={failure} /> },
  {
    heading: 'Input',
    kind: 'code',
    cell: ({ input = null, inputPreview = JSON.stringify(input) }) => (
      <div className="one-line muted">{inputPreview}</div>
    ),
  },
  {
    heading: 'Attempts',
    kind: 'number',
    cell: ({ failures, failuresLeftOut = 0 }) => failures.length + failuresLeftOut,
  },
  { heading: 'Failed', kind: 'number', cell: ({ at }) => moment(at) },
];

interface LetterListProps {
  readonly filter: Query;
  readonly cursor: string | undefined;
  /** How many match. Letters carry their inputs, so they are loaded again only when this changes. */
  readonly count: number;
}

export function LetterList({ filter, cursor, count }: LetterListProps): ReactNode {
  const query = { ...filter, cursor, limit: 25 };
  const letters = useApi<Page<ListedLetter>>('/letters', { query, everyMs: false, version: String(count) });
  return (
    <Card title="Letters" aside="those of the latest runs first" flush>
      <Loaded from={letters}>
        {({ items, next }) => (
          <>
            <Table label="Letters" rows={items} columns={columns} keyOf={({ id }) => id} empty="This page is empty." />
            <Pager cursor={cursor} next={next} hrefOf={(to) => hrefs.letters({ ...filter, cursor: to })} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

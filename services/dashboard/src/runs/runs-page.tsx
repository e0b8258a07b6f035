import { useMemo, type ReactNode } from 'react';
import type { Page, RunSummary } from 'spillway';
import { runStatuses } from '@spillway/history';
import { useApi } from '../api/use-api.ts';
import { duration, moment, number } from '../format.ts';
import type { Query } from '../query-string.ts';
import { hrefs, replaceRoute, type Route } from '../route.ts';
import { Loaded } from '../ui/notices.tsx';
import { PageHeader } from '../ui/page-header.tsx';
import { Pager } from '../ui/pager.tsx';
import { anyOf, PipelineSelect, Select } from '../ui/select.tsx';
import { StateBadge } from '../ui/state.tsx';
import { Table, type Column } from '../ui/table.tsx';

const statuses = anyOf('Any status', runStatuses);

const periods = [
  ['', 'Any time'],
  ['15', 'Since 15 minutes ago'],
  ['60', 'Since an hour ago'],
  ['1440', 'Since a day ago'],
] as const;

const columns: Column<RunSummary>[] = [
  { heading: 'Run', kind: 'code', cell: ({ id }) => <a href={hrefs.run(id)}>{id}</a> },
  { heading: 'Status', cell: ({ status }) => <StateBadge state={status} /> },
  { heading: 'Pipeline', cell: ({ pipeline }) => pipeline },
  { heading: 'Key', cell: ({ key }) => <div className="one-line">{key}</div> },
  {
    heading: 'Open letters',
    kind: 'number',
    cell: ({ id, openLetters }) => openLetters > 0 && <a href={hrefs.letters({ run: id })}>{number(openLetters)}</a>,
  },
  { heading: 'Revision', kind: 'number', cell: ({ revision }) => revision },
  {
    heading: 'Submitted',
    kind: 'number',
    cell: ({ submittedAt, startAt }) =>
      `${moment(submittedAt)}${startAt === undefined ? '' : `, for ${moment(startAt)}`}`,
  },
  {
    heading: 'Ended after',
    kind: 'number',
    cell: ({ submittedAt, startAt = 0, endedAt }) => endedAt && duration(endedAt - Math.max(submittedAt, startAt)),
  },
];

const noRuns = (
  <>
    No durable run is stored yet. Start one with <code>spillway run MODULE</code>.
  </>
);

function openRun(form: FormData): void {
  location.hash = hrefs.run(encodeURIComponent((form.get('id') as string).trim()));
}

export function RunsPage({ query: { pipeline, status, minutes, cursor } }: Pick<Route, 'query'>): ReactNode {
  const since = useMemo(() => (minutes ? Date.now() - Number(minutes) * 60_000 : undefined), [minutes]);
  const runs = useApi<Page<RunSummary>>('/runs', { query: { pipeline, status, since, cursor, limit: 50 } });
  const hrefWith = (change: Query): string => hrefs.runs({ pipeline, status, minutes, ...change });
  const empty = (pipeline ?? status ?? minutes) ? 'No run matches these filters.' : noRuns;
  return (
    <>
      <PageHeader title="Runs">
        <form action={openRun}>
          <input name="id" aria-label="Open a run by id" placeholder="Open a run by id" required />
        </form>
        <PipelineSelect value={pipeline} onChange={(next) => replaceRoute(hrefWith({ pipeline: next }))} />
        <Select
          label="Status"
          options={statuses}
          value={status}
          onChange={(next) => replaceRoute(hrefWith({ status: next }))}
        />
        <Select
          label="Period"
          options={periods}
          value={minutes}
          onChange={(next) => replaceRoute(hrefWith({ minutes: next }))}
        />
      </PageHeader>
      <div className="card">
        <Loaded from={runs}>
          {({ items, next }) => (
            <>
              <Table label="Runs" rows={items} columns={columns} keyOf={({ id }) => id} empty={empty} />
              <Pager cursor={cursor} next={next} hrefOf={(to) => hrefWith({ cursor: to })} />
            </>
          )}
        </Loaded>
      </div>
    </>
  );
}

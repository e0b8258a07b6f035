import { fatalKinds, ordinaryKinds } from '@spillway/base';
import { isInside } from '@spillway/history';
import type { ReactNode } from 'react';
import type { LetterGroup, Page } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { counted, number, sum } from '../format.ts';
import type { Query } from '../query-string.ts';
import { hrefs, replaceRoute, type Route } from '../route.ts';
import { Card } from '../ui/card.tsx';
import { Cause } from '../ui/failure.tsx';
import { Loaded } from '../ui/notices.tsx';
import { PageHeader } from '../ui/page-header.tsx';
import { anyOf, PipelineSelect, Select } from '../ui/select.tsx';
import { Table, type Column } from '../ui/table.tsx';
import { LetterActions } from './letter-actions.tsx';
import { LetterList } from './letter-list.tsx';

const kinds = anyOf('Any kind', [...ordinaryKinds, ...fatalKinds]);

function columnsWithin(filter: Query, groups: readonly LetterGroup[]): Column<LetterGroup>[] {
  const filterOf = ({ pipeline, path, kind, code }: LetterGroup): Query => ({
    ...filter,
    pipeline,
    path,
    kind,
    code: code ?? '-',
  });
  // A path matches all that is under it, so a container's group also takes in the like failures inside it.
  const reachOf = ({ path, kind, code }: LetterGroup): number =>
    sum(groups, (other) =>
      isInside(other.path, path) && other.kind === kind && other.code === code ? other.count : 0,
    );
  return [
    { heading: 'Node', kind: 'code', cell: (group) => <a href={hrefs.letters(filterOf(group))}>{group.path}</a> },
    { heading: 'Cause', kind: 'prose', cell: (group) => <Cause of={group} /> },
    { heading: 'Letters', kind: 'number', cell: ({ count }) => number(count) },
    { heading: 'Runs', kind: 'number', cell: ({ runs }) => number(runs) },
    {
      heading: 'Actions',
      kind: 'number',
      cell: (group) => (
        <LetterActions target={{ filter: filterOf(group), count: reachOf(group) }} replayLabel="Replay" />
      ),
    },
  ];
}

export function LettersPage({ query: { pipeline, kind, run, path, code, cursor } }: Pick<Route, 'query'>): ReactNode {
  const filter = { pipeline, kind, run, path, code };
  const groups = useApi<Page<LetterGroup>>('/letters/groups', { query: filter, everyMs: 10_000 });
  const count = sum(groups.data?.items ?? [], (group) => group.count);
  const empty = Object.values(filter).some(Boolean)
    ? 'No open letter matches these filters.'
    : 'No dead letter is open.';
  const narrow = (change: Query): void => replaceRoute(hrefs.letters({ ...filter, ...change }));
  return (
    <>
      <PageHeader title="Dead letters">
        {Object.entries({ run, path, code }).map(
          ([name, value]) =>
            value && (
              <button
                key={name}
                className="chip"
                title="Remove this filter"
                onClick={() => narrow({ [name]: undefined })}
              >
                {name} <code>{value}</code> ×
              </button>
            ),
        )}
        <PipelineSelect value={pipeline} onChange={(next) => narrow({ pipeline: next })} />
        <Select label="Kind" options={kinds} value={kind} onChange={(next) => narrow({ kind: next })} />
        {count > 0 && (
          <LetterActions target={{ filter, count }} replayLabel="Replay all" discardLabel="Discard all" isPrimary />
        )}
      </PageHeader>
      <Card title="By cause" aside={count > 0 && counted(count, 'open letter')} flush>
        <Loaded from={groups}>
          {({ items }) => (
            <Table
              label="By cause"
              rows={items}
              columns={columnsWithin(filter, items)}
              keyOf={(group) => JSON.stringify([group.path, group.kind, group.code])}
              empty={empty}
            />
          )}
        </Loaded>
      </Card>
      {count > 0 && <LetterList filter={filter} cursor={cursor} count={count} />}
    </>
  );
}

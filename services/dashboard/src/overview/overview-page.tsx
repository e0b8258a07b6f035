import type { ReactNode } from 'react';
import type { Overview } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { hrefs, replaceRoute, type Route } from '../route.ts';
import { Loaded } from '../ui/notices.tsx';
import { PageHeader } from '../ui/page-header.tsx';
import { Select } from '../ui/select.tsx';
import { ActivityCharts } from './activity-charts.tsx';
import { BacklogCard } from './backlog-card.tsx';
import { LossesCard } from './losses-card.tsx';
import { ProtectionCards } from './protection-cards.tsx';
import { Totals } from './totals.tsx';
import { WorkersCard } from './workers-card.tsx';

const windows = [
  ['5', 'Last 5 minutes'],
  ['15', 'Last 15 minutes'],
  ['60', 'Last hour'],
  ['360', 'Last 6 hours'],
  ['1440', 'Last day'],
] as const;

export function OverviewPage({ query: { minutes = '15' } }: Pick<Route, 'query'>): ReactNode {
  const loading = useApi<Overview>('/overview', { query: { windowMs: Number(minutes) * 60_000 }, everyMs: 5000 });
  return (
    <>
      <PageHeader title="Overview">
        <Select
          label="Period"
          options={windows}
          value={minutes}
          onChange={(next) => replaceRoute(hrefs.overview({ minutes: next }))}
        />
      </PageHeader>
      <Loaded from={loading}>
        {(overview) => (
          <>
            <Totals overview={overview} />
            <ActivityCharts overview={overview} />
            <ProtectionCards overview={overview} />
            <LossesCard />
            <div className="split">
              <WorkersCard />
              <BacklogCard overview={overview} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

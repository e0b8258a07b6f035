import { useCallback, useMemo, type ReactNode } from 'react';
import type { PipelineInfo, RunView } from 'spillway';
import { usePipelines } from '../api/use-pipelines.ts';
import { useWatchedRun } from '../api/use-watched-run.ts';
import { hrefs, replaceRoute } from '../route.ts';
import { Card } from '../ui/card.tsx';
import { Loaded } from '../ui/notices.tsx';
import { PageHeader } from '../ui/page-header.tsx';
import { ActorCard } from './actor-card.tsx';
import { firstWaiting, lineage, originOfTrouble, unitsOf, widestFanOut } from './actors.ts';
import { RunGraph } from './graph/run-graph.tsx';
import { RunHeader } from './run-header.tsx';
import { RunLosses } from './run-losses.tsx';
import { StatechartCard } from './statechart/statechart-card.tsx';
import { TimelineCards } from './timeline-cards.tsx';
import { UnitGrid } from './unit-grid.tsx';

const noPipelines: readonly PipelineInfo[] = [];

interface RunDetailsProps {
  readonly run: RunView;
  readonly pipelines: readonly PipelineInfo[];
  readonly actorPath: string | undefined;
}

function RunDetails({ run, pipelines, actorPath }: RunDetailsProps): ReactNode {
  // Until an actor is chosen, the page points at whatever went wrong, or else holds the run up.
  const selectedPath = useMemo(
    () => actorPath ?? (originOfTrouble(run) ?? firstWaiting(run) ?? run).path,
    [run, actorPath],
  );
  const onSelect = useCallback((path: string) => replaceRoute(hrefs.run(run.id, path)), [run.id]);
  const selection = { selectedPath, onSelect };
  const line = lineage(run, selectedPath);
  const actor = line.find(({ path }) => path === selectedPath);
  const gridOwner = line.findLast((each) => unitsOf(each).length > 0) ?? widestFanOut(run);
  return (
    <>
      <RunHeader run={run} />
      {run.status === 'degraded' && <RunLosses run={run} />}
      <div className="split run-columns">
        <div className="stack">
          <Card title="Graph" flush>
            <RunGraph run={run} pipelines={pipelines} {...selection} />
          </Card>
          {gridOwner && <UnitGrid owner={gridOwner} {...selection} />}
          <TimelineCards run={run} {...selection} />
        </div>
        <div className="stack">
          <ActorCard run={run} path={selectedPath} actor={actor} onSelect={onSelect} />
          {actor && <StatechartCard run={run} actor={actor} />}
        </div>
      </div>
    </>
  );
}

export function RunPage({ id, actorPath }: { readonly id: string; readonly actorPath: string | undefined }): ReactNode {
  const watched = useWatchedRun(id);
  const pipelines = usePipelines().data?.items ?? noPipelines;
  return (
    <>
      {!watched.data && <PageHeader title="Run" detail={<code className="muted">{id}</code>} />}
      <Loaded from={watched}>{(run) => <RunDetails run={run} pipelines={pipelines} actorPath={actorPath} />}</Loaded>
    </>
  );
}

import { useState, type ReactNode } from 'react';
import type { Overview, Statecharts } from 'spillway';
import { useApi } from '../api/use-api.ts';
import { counted, moment, number } from '../format.ts';
import { StatechartDiagram } from '../run/statechart/statechart-diagram.tsx';
import { Card } from '../ui/card.tsx';
import { Loaded } from '../ui/notices.tsx';
import { StateBadge } from '../ui/state.tsx';
import { Table, type Column } from '../ui/table.tsx';

interface Guard {
  readonly kind: 'rateLimit' | 'breaker';
  readonly key: string;
  readonly state: string;
  readonly rule: string;
  readonly note: string;
  readonly waiting: number;
}

function guardsOf({ limits, breakers }: Overview): Guard[] {
  return [
    ...breakers.map(({ key, state, failures, streak, probeAt, waiting, refused }): Guard => {
      const notes = [
        probeAt && `probe from ${moment(probeAt)}`,
        state === 'closed' && streak > 0 && `${counted(streak, 'failure')} in a row`,
        `${counted(refused, 'call')} refused`,
      ];
      const rule = `Breaker, after ${counted(failures, 'failure')}`;
      return { kind: 'breaker', key, state, waiting, rule, note: notes.filter(Boolean).join(', ') };
    }),
    ...limits.map(({ key, state, perSecond, perMinute, hasCost, pausedUntil, waiting, calls, cost }): Guard => {
      const spent = cost === undefined ? '' : `, costing ${number(cost)}`;
      const note = `${pausedUntil ? `until ${moment(pausedUntil)}, ` : ''}${counted(calls, 'call')} let through${spent}`;
      const rate = perMinute === undefined ? `${number(perSecond)} a second` : `${number(perMinute)} a minute`;
      return { kind: 'rateLimit', key, state, waiting, rule: `Limit${hasCost ? ' by cost' : ''}, ${rate}`, note };
    }),
  ];
}

function idOf({ kind, key }: Guard): string {
  return `${kind} ${key}`;
}

function GuardChart({ guard: { kind, state } }: { readonly guard: Guard }): ReactNode {
  const charts = useApi<Statecharts>('/statecharts', { everyMs: false });
  return (
    <div className="card-body">
      <Loaded from={charts}>
        {(byKind) => <StatechartDiagram chart={byKind[kind]} current={state} visited={[]} />}
      </Loaded>
    </div>
  );
}

function GuardsCard({ guards }: { readonly guards: readonly Guard[] }): ReactNode {
  const [shownId, setShownId] = useState<string>();
  const shown = guards.find((guard) => idOf(guard) === shownId);
  const toggle = (guard: Guard): ReactNode => (
    <button
      className="chip"
      aria-label={`Statechart of the ${idOf(guard)}`}
      aria-pressed={guard === shown}
      onClick={() => setShownId(guard === shown ? undefined : idOf(guard))}
    >
      Statechart
    </button>
  );
  const columns: Column<Guard>[] = [
    { heading: 'Key', kind: 'code', cell: ({ key }) => key },
    { heading: 'State', cell: ({ state }) => <StateBadge state={state} /> },
    { heading: 'Rule', cell: ({ rule }) => rule },
    { heading: 'Calls', kind: 'prose', cell: ({ note }) => note },
    { heading: 'Waiting', kind: 'number', cell: ({ waiting }) => number(waiting) },
    { heading: 'Show', cell: toggle },
  ];
  return (
    <Card title="Limits and breakers" flush>
      <Table label="Limits and breakers" rows={guards} columns={columns} keyOf={idOf} />
      {shown && <GuardChart guard={shown} />}
    </Card>
  );
}

const hedgeColumns: Column<Overview['hedges'][number]>[] = [
  { heading: 'Node', kind: 'code', cell: ({ path }) => path },
  { heading: 'Calls', kind: 'number', cell: ({ calls }) => number(calls) },
  { heading: 'Hedged', kind: 'number', cell: ({ hedged }) => number(hedged) },
  { heading: 'Hedge won', kind: 'number', cell: ({ won }) => number(won) },
];

/** Nothing, for pipelines that use none of this. */
export function ProtectionCards({ overview }: { readonly overview: Overview }): ReactNode {
  const guards = guardsOf(overview);
  return (
    <>
      {guards.length > 0 && <GuardsCard guards={guards} />}
      {overview.hedges.length > 0 && (
        <Card title="Hedges" flush>
          <Table label="Hedges" rows={overview.hedges} columns={hedgeColumns} />
        </Card>
      )}
    </>
  );
}

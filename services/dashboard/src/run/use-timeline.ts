import { isFinalState } from '@spillway/history';
import type { UseQueryResult } from '@tanstack/react-query';
import type { RunView, Timeline, TimelineOptions } from 'spillway';
import { pollMs, useApi } from '../api/use-api.ts';
import { versionOf } from './actors.ts';

export function useTimeline(run: RunView, options: TimelineOptions): UseQueryResult<Timeline> {
  const everyMs = isFinalState(run.status) ? false : pollMs;
  return useApi(`/runs/${run.id}/timeline`, { query: { ...options }, everyMs, version: versionOf(run) });
}

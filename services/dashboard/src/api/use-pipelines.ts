import type { UseQueryResult } from '@tanstack/react-query';
import type { Page, PipelineInfo } from 'spillway';
import { useApi } from './use-api.ts';

export function usePipelines(): UseQueryResult<Page<PipelineInfo>> {
  return useApi('/pipelines', { everyMs: 30_000 });
}

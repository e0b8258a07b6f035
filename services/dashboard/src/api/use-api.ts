import { MutationCache, QueryClient, useQuery, type UseQueryResult } from '@tanstack/react-query';
import { withQuery, type Query } from '../query-string.ts';
import { requestJson } from './request.ts';

export const pollMs = 3000;

export const queryClient: QueryClient = new QueryClient({
  // The server is often on loopback, where it answers even if the browser thinks that it is offline.
  defaultOptions: {
    queries: { retry: false, networkMode: 'always', gcTime: 60_000 },
    mutations: { networkMode: 'always' },
  },
  mutationCache: new MutationCache({ onSettled: () => void queryClient.invalidateQueries() }),
});

export interface ApiOptions {
  readonly query?: Query;
  /** How often to ask again while the tab is visible. With `false`, only after an error. */
  readonly everyMs?: number | false;
  /** Asks again when this changes, and shows the last answer meanwhile. */
  readonly version?: string;
}

export function useApi<T>(path: string, { query, everyMs = pollMs, version }: ApiOptions = {}): UseQueryResult<T> {
  const url = withQuery(path, query);
  return useQuery<T>({
    queryKey: [url, version],
    queryFn: ({ signal }) => requestJson<T>(url, { signal }),
    placeholderData: (last, lastQuery) => (lastQuery?.queryKey[0] === url ? last : undefined),
    refetchInterval: ({ state }) => (state.error ? pollMs : everyMs),
    staleTime: pollMs,
  });
}

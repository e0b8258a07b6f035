import { createParser } from 'eventsource-parser';
import { useEffect, useState } from 'react';
import type { RunView } from 'spillway';
import { Store, useStore } from '../store.ts';
import { Refusal, request } from './request.ts';
import { pollMs } from './use-api.ts';

export interface WatchedRun {
  readonly data?: RunView;
  readonly error: Error | null;
}

const isVisible = new Store(!document.hidden);
document.addEventListener('visibilitychange', () => isVisible.set(!document.hidden));

/** Read by fetch, because an EventSource cannot send a token. */
async function readViews(id: string, signal: AbortSignal, onView: (view: RunView) => void): Promise<void> {
  const { body } = await request(`/runs/${id}/watch?follow=true`, { signal });
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === 'view') onView(JSON.parse(data) as RunView);
    },
  });
  const sink = new WritableStream<string>({ write: (text) => parser.feed(text) });
  // A stream that breaks and one that ends are both mended by connecting again.
  await body
    ?.pipeThrough(new TextDecoderStream())
    .pipeTo(sink)
    .catch(() => undefined);
}

/** Follows a run through all its revisions while the tab is visible. The last view outlasts a lost connection. */
export function useWatchedRun(id: string): WatchedRun {
  const [watched, setWatched] = useState<WatchedRun>({ error: null });
  const isWanted = useStore(isVisible);

  useEffect(() => {
    if (!isWanted) return;
    const stop = new AbortController();
    let timer: number | undefined;
    const reconnect = (error: Error): void => {
      if (stop.signal.aborted) return;
      setWatched(({ data }) => ({ data, error }));
      if (!(error instanceof Refusal)) timer = window.setTimeout(connect, pollMs);
    };
    const connect = (): void => {
      readViews(id, stop.signal, (data) => setWatched({ data, error: null })).then(
        () => reconnect(new Error('The connection to the server was lost.')),
        reconnect,
      );
    };
    connect();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [id, isWanted]);

  return watched;
}

import { once } from 'node:events';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { isFinalState } from '@spillway/history';
import type { RunView } from 'spillway';
import { toJson } from 'spillway/connectors';
import { piecesOf } from './guards/connections.ts';
import { httpErrorOf } from './errors/errors.ts';

/** Proxies close a connection that stays silent. */
const keepAliveMs = 15_000;
/** The pause after a view grows with its size, which bounds the share of a worker's time that a watcher takes. */
const pausePerViewMs = (characters: number): number => Math.min(5000, 100 + characters / 1000);

/**
 * Writes views as server-sent events until they run out or `signal` aborts. The next view is asked for only when the
 * reader has taken the last, so a slow one skips views and nothing queues up.
 */
export async function streamViews(
  first: RunView,
  rest: AsyncIterator<RunView>,
  out: Writable,
  { signal, follow }: { readonly signal: AbortSignal; readonly follow: boolean },
): Promise<void> {
  const textOf = (event: string, data: string): string => `event: ${event}\ndata: ${data}\n\n`;
  const keepAlive = setInterval(() => out.writableNeedDrain || out.write(':\n\n'), keepAliveMs);
  try {
    for (let view = first; ;) {
      const data = toJson(view);
      for (const piece of piecesOf(textOf('view', data))) if (!out.write(piece)) await once(out, 'drain', { signal });
      if (isFinalState(view.status) && !follow) {
        out.write(textOf('end', toJson({ id: view.id, status: view.status, revision: view.revision })));
        return;
      }
      await sleep(pausePerViewMs(data.length), undefined, { signal });
      const next = await rest.next();
      if (next.done) return;
      view = next.value;
    }
  } catch (error) {
    if (!signal.aborted) out.write(textOf('error', httpErrorOf(error).body));
  } finally {
    clearInterval(keepAlive);
    out.end();
    await rest.return?.();
  }
}

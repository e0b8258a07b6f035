import { useQuery } from '@tanstack/react-query';
import { useId, type ReactNode } from 'react';
import type { Page } from 'spillway';
import type { ListedLetter } from '../api/answers.ts';
import { requestJson } from '../api/request.ts';
import { counted } from '../format.ts';
import { withQuery } from '../query-string.ts';
import { ConfirmDialog } from '../ui/confirm-dialog.tsx';
import { Loaded } from '../ui/notices.tsx';
import { scopeOf, type Target } from './letter-actions.tsx';

/** The most that the API lists at once. */
const pageSize = 1000;

async function idsOf(target: Target, signal: AbortSignal): Promise<string[]> {
  if ('letter' in target) return [target.letter.id];
  const ids = new Set<string>();
  let cursor: string | undefined;
  do {
    const path = withQuery('/letters', { ...target.filter, cursor, limit: pageSize });
    const { items, next } = await requestJson<Page<ListedLetter>>(path, { signal });
    for (const { id } of items) ids.add(id);
    cursor = next;
  } while (cursor);
  return [...ids];
}

async function discard(ids: readonly string[]): Promise<void> {
  for (let from = 0; from < ids.length; from += pageSize)
    await requestJson('/letters/discard', { body: { ids: ids.slice(from, from + pageSize) } });
}

interface DiscardDialogProps {
  readonly target: Target;
  readonly onClose: () => void;
}

/** It names the letters by id, since a filter would also take those that came after the person had read the count. */
export function DiscardDialog({ target, onClose }: DiscardDialogProps): ReactNode {
  const chosen = useQuery({ queryKey: [useId()], queryFn: ({ signal }) => idsOf(target, signal), staleTime: 'static' });
  const ids = chosen.data;
  const name = 'letter' in target ? 'this dead letter' : ids ? counted(ids.length, 'dead letter') : 'dead letters';
  return (
    <ConfirmDialog title={`Discard ${name}?`} verb="Discard" act={ids && (() => discard(ids))} onClose={onClose}>
      <p className="muted">{scopeOf(target, 'now')}</p>
      <Loaded from={chosen}>{() => <p>The lost work stays lost, and can never be replayed.</p>}</Loaded>
    </ConfirmDialog>
  );
}

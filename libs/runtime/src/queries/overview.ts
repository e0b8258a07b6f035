import { queuedBatches, type Store } from '@spillway/journal';
import { readActivity } from '../metrics/activity.ts';
import type { Overview } from '../insight-api.ts';
import type { LetterSummaries } from './letter-summaries.ts';
import { readProtection } from '../metrics/protection-overview.ts';

/** It reads summaries and the depths of queues, and no journal. */
export async function readOverview(store: Store, letters: LetterSummaries, windowMs = 15 * 60_000): Promise<Overview> {
  const [{ protection, ...activity }, queued, openLetters] = await Promise.all([
    readActivity(store, windowMs),
    queuedBatches(store),
    letters.count(),
  ]);
  return { ...activity, queued, openLetters, ...(await readProtection(store, protection)) };
}

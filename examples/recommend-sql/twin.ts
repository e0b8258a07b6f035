import { param, pipeline, type Ref } from 'spillway';
import { redisLookup } from 'spillway/connectors';
import { dedup, weightedMerge, windowDiversify } from 'spillway/sql';
import { z } from 'zod';
import { popular, rankFilms, sameDirector, sameGenre, type Candidate, type Request, type Scored } from './handlers.ts';

const url = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const features = redisLookup<Pick<Candidate, 'genre' | 'rating' | 'votes'>>({ url, prefix: 'features:' });
const shown = redisLookup<{ film_id: number }[]>({ url, prefix: 'shown:', list: true });
const pure = { onReplay: 'rerun' } as const;

const remember = pipeline('remember-twin', (flow, input: Ref<{ request: Request[]; top: Scored[] }>) =>
  flow.step('insert', input, ({ request, top }, { idempotencyKey, signal }) => {
    const rows = request.flatMap(({ user_id }) => top.map(({ id }) => [user_id, { user_id, film_id: id }] as const));
    return shown.putMany(rows, { keepLast: 200, idempotencyKey, signal });
  }),
);

const requests = z.array(z.object({ user_id: z.int(), liked: z.string() }));

/** `recommend.sql`, written with the builder. */
export const recommend = pipeline({ name: 'recommend-twin', input: requests }, (flow, request) => {
  const sources = [
    flow.step('by_director', request, sameDirector),
    flow.step('by_genre', request, sameGenre),
    flow.step('by_votes', request, popular),
  ];
  const recalled = flow.union('recalled', sources, { merge: (tables) => weightedMerge('id', [2, 2, 1], 60, tables) });

  const seen = flow.join('seen', request, shown, { on: 'user_id', type: 'inner', many: true });
  const unseen = flow.step('unseen', { recalled, seen }, (all) => dedup(all.recalled, all.seen, 'id', 'film_id'), pure);
  const candidates = flow.join('candidates', unseen, features, { on: 'id', type: 'left' });

  const scored = flow.timein('scored', param('budget_ms', 2000), {
    primary: (f) => f.partition('model', candidates, rankFilms, { size: 20, ignoreFailures: true }),
    fallback: (f) => f.step('by_rating', candidates, byRating, pure),
  });
  const top = flow.step('top', scored, (rows) => windowDiversify(rows.toSorted(byScore), 'genre', 2, 1, 5), pure);
  flow.call('remember', remember, { request, top }, { async: true });
  return top;
});

function byRating(candidates: Candidate[]): Scored[] {
  return candidates.map(({ id, title, genre, rating }) => ({ id, title, genre, score: rating }));
}

function byScore(a: Scored, b: Scored): number {
  return (b.score ?? 0) - (a.score ?? 0) || a.id - b.id;
}

import { param, pipeline, PipelineError, retry, type Context } from 'spillway';
import { fetchJson } from 'spillway/connectors';
import { z } from 'zod';
import { film, films, mostVoted, type Film } from './films.ts';

const scoredFilms = z.array(film.extend({ score: z.number() }));
type Scored = z.infer<typeof scoredFilms>[number];

/** Five films for someone who liked one. */
export const recommend = pipeline({ name: 'recommend', input: z.object({ liked: z.string() }) }, (flow, request) => {
  const liked = flow.step('liked', request, ({ liked }) => findFilm(liked));

  // A source that fails is left out of the union, and the run goes on, degraded.
  const recalled = flow.union('recalled', [
    flow.step('same-director', liked, sameDirector),
    flow.step('same-genre', liked, sameGenre),
    flow.step('popular', liked, popular, retry.transient(retry.jittered(2, 50))),
  ]);
  // A replay refuses to repeat a step that had succeeded, unless the step says that it is safe to.
  const candidates = flow.step('candidates', { recalled, liked }, distinct, { onReplay: 'rerun' });

  const ranked = flow.timein('ranked', param('budget_ms', 2000), {
    primary: (f) =>
      f.partition('model', { candidates, liked }, rankRemotely, {
        by: 'candidates',
        size: 10,
        ignoreFailures: true,
        ...retry.transient(retry.jittered(2, 50)),
      }),
    fallback: (f) => f.step('by-rating', candidates, byRating, { onReplay: 'rerun' }),
  });
  return flow.step('top', ranked, topFive, { onReplay: 'rerun' });
});

function findFilm(title: string): Film {
  const found = films.find((each) => each.title === title);
  if (!found) throw new PipelineError(`No film is called ${title}.`, { kind: 'notFound' });
  return found;
}

function sameDirector({ director }: Film): Film[] {
  return director === null ? [] : films.filter((each) => each.director === director);
}

function sameGenre({ genre }: Film): Film[] {
  const related = films.filter((each) => each.genre === genre);
  return mostVoted(related, 40);
}

async function popular(_liked: Film, ctx: Context): Promise<Film[]> {
  return z.array(film).parse(await fetchJson(`${serviceUrl(ctx)}/popular`, { signal: ctx.signal }));
}

function distinct({ recalled, liked }: { recalled: Film[]; liked: Film }): Film[] {
  return [...new Map(recalled.map((each) => [each.id, each])).values()].filter(({ id }) => id !== liked.id);
}

async function rankRemotely(request: { candidates: Film[]; liked: Film }, ctx: Context): Promise<Scored[]> {
  return scoredFilms.parse(await fetchJson(`${serviceUrl(ctx)}/rank`, { json: request, signal: ctx.signal }));
}

function byRating(candidates: Film[]): Scored[] {
  return candidates.map((each) => ({ ...each, score: each.rating }));
}

function topFive(ranked: Scored[]): string[] {
  const best = ranked.toSorted((a, b) => b.score - a.score || a.id - b.id);
  return best.slice(0, 5).map(({ title }) => title);
}

function serviceUrl(ctx: Context): string {
  return ctx.get('service', 'http://127.0.0.1:8377');
}

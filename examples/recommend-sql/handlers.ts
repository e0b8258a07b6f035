import { PipelineError, retry, wrap, type Context } from 'spillway';
import { films, mostVoted, type Film } from '../recommend/films.ts';

export interface Request {
  user_id: number;
  liked: string;
}

export type Recalled = Pick<Film, 'id' | 'title'>;
export type Candidate = Recalled & { genre: string | null; rating: number | null; votes: number | null };
export type Scored = Recalled & { genre: string | null; score: number | null };

const byVotes = mostVoted(films, films.length);

function recall(
  name: string,
  count: number,
  fits: (film: Film, liked: Film) => boolean,
): (requests: Request[], ctx: Context) => Recalled[] {
  return ([request], ctx) => {
    breakIfAsked(name, ctx);
    const liked = byVotes.find(({ title }) => title === request?.liked);
    if (!liked) throw new PipelineError(`No film is called ${request?.liked}.`, { kind: 'notFound' });
    const found = byVotes.filter((film) => film !== liked && fits(film, liked));
    return found.slice(0, count).map(({ id, title }) => ({ id, title }));
  };
}

export const sameDirector = recall(
  'director',
  20,
  (film, { director }) => director !== null && film.director === director,
);
export const sameGenre = recall('genre', 40, (film, { genre }) => film.genre === genre);
export const popular = recall('popular', 20, () => true);

/** Stands in for a model: a rating counts for more the more people gave it. */
export const rankFilms = wrap(
  (candidates: Candidate[], ctx): Scored[] => {
    breakIfAsked('model', ctx);
    return candidates.map(({ id, title, genre, rating, votes }) => {
      const score = ((rating ?? 0) * (votes ?? 0) + 6 * 25_000) / ((votes ?? 0) + 25_000);
      return { id, title, genre, score: Math.round(score * 100) / 100 };
    });
  },
  retry.transient(retry.jittered(2, 20)),
);

export function allFilms(): Film[] {
  return films;
}

function breakIfAsked(part: string, ctx: Context): void {
  if (ctx.get('down') === part) throw new PipelineError(`The ${part} service is down.`, { kind: 'network' });
}

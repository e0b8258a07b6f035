import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { z } from 'zod';

const row = z.object({
  Title: z.union([z.string(), z.number(), z.null()]),
  Director: z.string().nullable(),
  'Major Genre': z.string().nullable(),
  'IMDB Rating': z.number().nullable(),
  'IMDB Votes': z.number().nullable(),
});

export const film = z.object({
  id: z.number(),
  title: z.string(),
  director: z.string().nullable(),
  genre: z.string().nullable(),
  rating: z.number(),
  votes: z.number(),
});

export type Film = z.infer<typeof film>;

const file = join(createRequire(import.meta.url).resolve('vega-datasets'), '../../data/movies.json');

/** The film table of vega-datasets (BSD-3-Clause), https://github.com/vega/vega-datasets. */
export const films: Film[] = z
  .array(row)
  .parse(JSON.parse(readFileSync(file, 'utf8')))
  .map((each, id) => ({
    id,
    title: String(each.Title ?? 'Untitled'),
    director: each.Director,
    genre: each['Major Genre'],
    rating: each['IMDB Rating'] ?? 0,
    votes: each['IMDB Votes'] ?? 0,
  }));

export function mostVoted(among: readonly Film[], count: number): Film[] {
  return among.toSorted((a, b) => b.votes - a.votes).slice(0, count);
}

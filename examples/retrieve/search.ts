import { pipeline, type Ref } from 'spillway';
import { postgresSearch } from 'spillway/connectors';
import type { Passage } from './documents.ts';
import { embed } from './model.ts';

type Embedded = Passage & { readonly embedding: ArrayLike<number> };
type Match = Passage & { readonly distance: number };

const url = process.env.DATABASE_URL;
const k = 3;

function nearestOf(passages: readonly Embedded[], query: readonly number[]): Match[] {
  // Embeddings have a length of 1, so this is the cosine distance.
  const matches = passages.map(({ embedding, ...passage }) => ({
    ...passage,
    distance: 1 - query.reduce((sum, value, at) => sum + value * (embedding[at] as number), 0),
  }));
  return matches.sort((a, b) => a.distance - b.distance).slice(0, k);
}

/** The passages nearest to the param `query`: of the database, or else of the input. */
export const search = pipeline('search', (flow, passages: Ref<Embedded[]>): Ref => {
  const query = flow.step('query', {}, async (_, ctx) => {
    const text = ctx.get('query', '');
    if (!text) throw new Error("There is nothing to search for. Add: --param query='some words'");
    return (await embed([text], ctx))[0] as number[];
  });
  if (!url) return flow.step('nearest', { passages, query }, (given) => nearestOf(given.passages, given.query));
  const nearest = postgresSearch<Match>({ url, table: 'passages', column: 'embedding' });
  return flow.step('nearest', query, (vector, ctx) => nearest(vector, k, ctx));
});

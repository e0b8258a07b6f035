import { enrichWith, slugOf } from './enrich.ts';

/** The first version takes every title for text. Ten are not: nine are numbers, such as 1941, and one is null. */
export const enrich = enrichWith<string>((film) => slugOf(film.Title));

import { enrichWith, slugOf } from './enrich.ts';

/** The same pipeline after the fix. */
export const enrich = enrichWith<string | number | null>((film) => slugOf(String(film.Title ?? 'untitled')));

import { UsageError } from '@spillway/base';
import type { LetterFilter } from 'spillway';

export interface SelectionOptions extends LetterFilter {
  readonly all?: boolean;
}

/** The filters among a command's options. */
export function filterIn({ pipeline, since, status, run, path, kind, code }: LetterFilter): LetterFilter {
  const given = Object.entries({ pipeline, since, status, run, path, kind, code });
  return Object.fromEntries(given.filter(([, value]) => value !== undefined));
}

/** Throws a `UsageError` unless the letters are chosen in just one way, so that a slip never selects them all. */
export function selectionIn(ids: string[], options: SelectionOptions): string[] | LetterFilter {
  const filter = filterIn(options);
  const hasFilter = Object.keys(filter).length > 0;
  if (ids.length > 0 && (hasFilter || options.all)) {
    throw new UsageError('Letters are chosen by id, or with filters or --all. Give only one of the two.');
  }
  if (ids.length === 0 && !hasFilter && !options.all) {
    throw new UsageError('Say which letters: give their ids, a filter such as --run RUN, or --all.');
  }
  return ids.length > 0 ? ids : filter;
}

import { withQuery, type Query } from './query-string.ts';
import { Store } from './store.ts';

/** `#/section/id?query`. Filters and selections live here, so that any view can be sent as a link. */
export interface Route {
  readonly section: string;
  readonly id: string;
  readonly query: Readonly<Record<string, string | undefined>>;
}

function parse(hash: string): Route {
  const [, section = '', id = '', search = ''] = /^#\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  const given = [...new URLSearchParams(search)].filter(([, value]) => value !== '');
  return { section, id, query: Object.fromEntries(given) };
}

export const route = new Store(parse(location.hash));
addEventListener('hashchange', () => route.set(parse(location.hash)));

export const hrefs = {
  overview: (query?: Query): string => withQuery('#/', query),
  runs: (query?: Query): string => withQuery('#/runs', query),
  run: (id: string, actor?: string): string => withQuery(`#/runs/${id}`, { actor }),
  letters: (query?: Query): string => withQuery('#/letters', query),
  letter: (id: string): string => `#/letters/${id}`,
};

/** Adds nothing to the history, so that Back leaves the page rather than undoing each key press. */
export function replaceRoute(href: string): void {
  history.replaceState(null, '', href);
  route.set(parse(href));
}

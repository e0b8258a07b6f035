import { hrefs, replaceRoute } from '../route.ts';
import { Store } from '../store.ts';

const storageKey = 'spillway.token';

export const needsToken = new Store(false);

export function savedToken(): string | null {
  return sessionStorage.getItem(storageKey);
}

export function saveToken(token: string): void {
  sessionStorage.setItem(storageKey, token);
  needsToken.set(false);
}

/** Trades the one-time token of the link that `spillway serve` prints. If that fails, the first 401 asks for the token. */
export async function signInFromLink(): Promise<void> {
  const oneTime = /^#token=(\w+)$/.exec(location.hash)?.[1];
  if (oneTime === undefined) return;
  replaceRoute(hrefs.overview());
  const response = await fetch('sign-in', { headers: { authorization: `Bearer ${oneTime}` } }).catch(() => undefined);
  if (response?.ok) saveToken(((await response.json()) as { token: string }).token);
}

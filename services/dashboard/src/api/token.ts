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

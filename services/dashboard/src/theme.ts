import { Store } from './store.ts';

type Theme = 'light' | 'dark';

const storageKey = 'spillway.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

export const theme = new Store<Theme>('light');

function apply(): void {
  const chosen = localStorage.getItem(storageKey);
  const next = (chosen ? chosen === 'dark' : systemIsDark.matches) ? 'dark' : 'light';
  document.documentElement.dataset.theme = next;
  theme.set(next);
}

export function chooseTheme(next: Theme): void {
  localStorage.setItem(storageKey, next);
  apply();
}

/** A colour of the current theme, for a canvas, which cannot read CSS. */
export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

systemIsDark.addEventListener('change', apply);
apply();

import { useEffect, useRef, type ReactNode } from 'react';
import { needsToken } from './api/token.ts';
import { LetterActionDialog } from './letters/letter-action-dialog.tsx';
import { LetterPage } from './letters/letter-page.tsx';
import { LettersPage } from './letters/letters-page.tsx';
import { OverviewPage } from './overview/overview-page.tsx';
import { hrefs, route, type Route } from './route.ts';
import { RunPage } from './run/run-page.tsx';
import { RunsPage } from './runs/runs-page.tsx';
import { useStore } from './store.ts';
import { chooseTheme, theme } from './theme.ts';
import { TokenPage } from './token-page.tsx';
import { ErrorBoundary } from './ui/error-boundary.tsx';
import { PageHeader } from './ui/page-header.tsx';

const sections = [
  { name: '', label: 'Overview', href: hrefs.overview() },
  { name: 'runs', label: 'Runs', href: hrefs.runs() },
  { name: 'letters', label: 'Dead letters', href: hrefs.letters() },
];

function pageFor({ section, id, query }: Route): ReactNode {
  if (section === '') return <OverviewPage query={query} />;
  if (section === 'runs') return id ? <RunPage id={id} actorPath={query.actor} /> : <RunsPage query={query} />;
  if (section === 'letters') return id ? <LetterPage id={id} /> : <LettersPage query={query} />;
  return <PageHeader title="There is no such page" />;
}

export function App(): ReactNode {
  const current = useStore(route);
  const isLocked = useStore(needsToken);
  const otherTheme = useStore(theme) === 'dark' ? 'light' : 'dark';
  const main = useRef<HTMLElement>(null);
  const page = `${current.section}/${current.id}`;
  const shownPage = useRef(page);

  // The link that had the focus has gone with its page.
  useEffect(() => {
    if (shownPage.current === page) return;
    shownPage.current = page;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);

  return (
    <>
      <header className="top-bar">
        <span className="brand">
          <img src="icon.svg" alt="" width={20} height={20} />
          <span>Spillway</span>
        </span>
        <nav aria-label="Sections">
          {sections.map(({ name, label, href }) => (
            <a key={name} href={href} aria-current={name === current.section ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <button className="quiet" aria-label={`Use the ${otherTheme} theme`} onClick={() => chooseTheme(otherTheme)}>
          <svg viewBox="0 0 16 16" width={16} height={16} aria-hidden>
            <circle cx={8} cy={8} r={6.5} fill="none" stroke="currentColor" strokeWidth={1.5} />
            <path d="M8 1.5a6.5 6.5 0 0 1 0 13z" fill="currentColor" />
          </svg>
        </button>
      </header>
      <main ref={main} tabIndex={-1}>
        <ErrorBoundary key={page}>
          {isLocked ? <TokenPage /> : pageFor(current)}
          {!isLocked && <LetterActionDialog />}
        </ErrorBoundary>
      </main>
    </>
  );
}

import type { ReactNode } from 'react';

interface PagerProps {
  readonly cursor: string | undefined;
  readonly next: string | undefined;
  readonly hrefOf: (cursor?: string) => string;
}

export function Pager({ cursor, next, hrefOf }: PagerProps): ReactNode {
  if (!cursor && !next) return null;
  return (
    <nav className="row pager" aria-label="Pages" onClick={() => scrollTo(0, 0)}>
      {cursor && <a href={hrefOf()}>← Newest</a>}
      {next && <a href={hrefOf(next)}>Older →</a>}
    </nav>
  );
}

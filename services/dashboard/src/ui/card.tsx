import { useId, type ReactNode } from 'react';

interface CardProps {
  readonly title: ReactNode;
  /** Shown beside the title. */
  readonly aside?: ReactNode;
  /** No padding, for a table or a diagram. */
  readonly flush?: boolean;
  readonly children: ReactNode;
}

export function Card({ title, aside, flush, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside && <div className="row muted">{aside}</div>}
      </header>
      <div className={flush ? undefined : 'card-body stack'}>{children}</div>
    </section>
  );
}

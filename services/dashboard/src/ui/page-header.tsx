import { useEffect, type ReactNode } from 'react';

interface PageHeaderProps {
  readonly title: string;
  readonly detail?: ReactNode;
  /** Filters and actions. */
  readonly children?: ReactNode;
}

export function PageHeader({ title, detail, children }: PageHeaderProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Spillway`;
  }, [title]);
  return (
    <div className="page-header">
      <div className="row">
        <h1>{title}</h1>
        {detail}
      </div>
      <div className="row">{children}</div>
    </div>
  );
}

import type { ReactNode } from 'react';

export function Empty({ children }: { readonly children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

export function ErrorNotice({ error, suffix }: { readonly error: Error; readonly suffix?: string }): ReactNode {
  return (
    <p className="notice" data-tone="bad" role="alert">
      {error.message} {suffix}
    </p>
  );
}

interface LoadedProps<T> {
  readonly from: { readonly data?: T; readonly error: Error | null };
  readonly children: (data: T) => ReactNode;
}

/** Shows that data is loading, why it failed to, or the data. An error does not hide what had been loaded. */
export function Loaded<T>({ from: { data, error }, children }: LoadedProps<T>): ReactNode {
  if (data === undefined && !error) {
    return (
      <p className="empty" role="status" aria-busy>
        Loading…
      </p>
    );
  }
  return (
    <>
      {error && <ErrorNotice error={error} suffix={data === undefined ? '' : 'What is shown may be out of date.'} />}
      {data !== undefined && children(data)}
    </>
  );
}

import { Component, type ReactNode } from 'react';
import { ErrorNotice } from './notices.tsx';

interface State {
  readonly error?: Error;
}

/** Keeps the navigation alive when a page cannot be drawn. */
export class ErrorBoundary extends Component<{ readonly children: ReactNode }, State> {
  override state: State = {};

  static getDerivedStateFromError(error: Error): State {
    return { error };
  }

  override render(): ReactNode {
    const { error } = this.state;
    return error ? <ErrorNotice error={error} suffix="Reload the page to try again." /> : this.props.children;
  }
}

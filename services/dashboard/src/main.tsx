import { QueryClientProvider } from '@tanstack/react-query';
import { createRoot } from 'react-dom/client';
import { signInFromLink } from './api/token.ts';
import { queryClient } from './api/use-api.ts';
import { App } from './app.tsx';

await signInFromLink();
// The link may be pasted into a tab that already shows the dashboard.
addEventListener('hashchange', () => void signInFromLink());

createRoot(document.getElementById('root') as HTMLElement).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);

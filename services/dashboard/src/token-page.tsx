import { useState, type ReactNode } from 'react';
import { saveToken, savedToken } from './api/token.ts';
import { Card } from './ui/card.tsx';
import { ErrorNotice } from './ui/notices.tsx';
import { PageHeader } from './ui/page-header.tsx';

export function TokenPage(): ReactNode {
  const [token, setToken] = useState('');
  return (
    <div className="narrow-page">
      <PageHeader title="This server needs a token" />
      <Card title="Sign in">
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            saveToken(token.trim());
          }}
        >
          {savedToken() !== null && <ErrorNotice error={new Error('The server refused that token.')} />}
          <label className="field">
            Token
            <input
              type="password"
              autoFocus
              required
              pattern="[ -~]+"
              title="Printable ASCII, as a header can carry nothing else"
              value={token}
              onChange={(event) => setToken(event.target.value)}
            />
          </label>
          <p className="muted">
            The link that the server printed works only once. To get the token, run <code>spillway token</code> as the
            user who started the server. If the server was given a token of its own, use that. It is kept until this tab
            closes.
          </p>
          <button className="primary">Continue</button>
        </form>
      </Card>
    </div>
  );
}

import { createConnection } from 'node:net';
import { addressOf } from './urls.ts';

export interface Greeting {
  /** Why this is no NATS server, if it is none. */
  readonly fault?: string;
  readonly offersTls?: boolean;
}

/**
 * Reads what `server` says first. The client cannot be left to find out whether it is a NATS server: after a timeout it
 * abandons its socket, which keeps the process alive.
 */
export function greetingOf(server: string, expectsGreeting: boolean, timeoutMs: number): Promise<Greeting> {
  const { host, port } = addressOf(server);
  return new Promise((resolve) => {
    const socket = createConnection(port, host);
    const finish = (greeting: Greeting): void => {
      clearTimeout(timer);
      socket.destroy();
      resolve(greeting);
    };
    // The immediate lets a greeting be read that arrived while this thread was busy.
    const timer = setTimeout(() => setImmediate(finish, { fault: `no answer within ${timeoutMs} ms` }), timeoutMs);
    let text = '';
    if (!expectsGreeting) socket.on('connect', () => finish({}));
    socket.on('data', (data) => {
      text += data.toString('latin1');
      if (!'INFO'.startsWith(text.slice(0, 4)) || text.length > LONGEST_GREETING)
        finish({ fault: 'not a NATS server' });
      else if (text.includes('\n')) finish({ offersTls: /"tls_(required|available)":\s*true/.test(text) });
    });
    socket.on('end', () => finish({ fault: 'it closed the connection' }));
    socket.on('error', (error: NodeJS.ErrnoException) => finish({ fault: FAULTS[error.code ?? ''] ?? error.message }));
  });
}

const LONGEST_GREETING = 1024 * 1024;

const FAULTS: Partial<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  ENOTFOUND: 'unknown host',
  EAI_AGAIN: 'unknown host',
};

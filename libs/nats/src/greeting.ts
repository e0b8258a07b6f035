import { createConnection } from 'node:net';

/**
 * Resolves with why `server` is no NATS server, or with nothing if it is one. The client cannot be left to find out:
 * after a timeout it abandons its socket, which keeps the process alive.
 */
export function faultOf(server: string, expectsGreeting: boolean, timeoutMs: number): Promise<string | undefined> {
  const { hostname, port } = new URL(`nats://${server}`);
  return new Promise((resolve) => {
    const socket = createConnection(Number(port), hostname.replace(/^\[|\]$/g, ''));
    const finish = (fault?: string): void => {
      clearTimeout(timer);
      socket.destroy();
      resolve(fault);
    };
    // The immediate lets a greeting be read that arrived while this thread was busy.
    const timer = setTimeout(() => setImmediate(finish, `no answer within ${timeoutMs} ms`), timeoutMs);
    if (!expectsGreeting) socket.on('connect', () => finish());
    socket.on('data', (data) => finish(data.toString('latin1', 0, 4) === 'INFO' ? undefined : 'not a NATS server'));
    socket.on('end', () => finish('it closed the connection'));
    socket.on('error', (error: NodeJS.ErrnoException) => finish(FAULTS[error.code ?? ''] ?? error.message));
  });
}

const FAULTS: Partial<Record<string, string>> = {
  ECONNREFUSED: 'connection refused',
  ENOTFOUND: 'unknown host',
  EAI_AGAIN: 'unknown host',
};

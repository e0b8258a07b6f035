import { Caller } from '../gateway/served.ts';
import type { Shell, Started } from './shell.ts';

export const urlOf = (server: Started): Promise<string> => server.printed(/http:\/\/127\.0\.0\.1:\d+/);

/** Calls a server that was started in `shell`, with the token that `spillway token` prints there. */
export async function callerOf(shell: Shell, server: Started): Promise<Caller> {
  const [url, { stdout }] = await Promise.all([urlOf(server), shell.run('token')]);
  return new Caller(url, stdout.trim());
}

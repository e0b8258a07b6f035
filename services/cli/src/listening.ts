import type { Listening } from '@spillway/gateway';
import type { Logger } from 'spillway';
import { keptToken, tokenFile } from './token-file.ts';

/**
 * Where a server listens, and with which token: the one given, none after `--no-token`, or else the user's own.
 * An empty one, as from an empty variable, is not given. Rejects with a `UsageError` for settings that are unsafe.
 */
export async function listeningOf(
  { port, host, allowHost, token: given }: Partial<Listening> & Pick<Listening, 'port'>,
  logger: Logger,
): Promise<Listening> {
  const token = given === undefined || given === '' ? await keptToken(tokenFile()) : given;
  const listening = { port, host, allowHost, token };
  (await import('@spillway/gateway')).checkListening(listening);
  if (given && given !== process.env.SPILLWAY_TOKEN) {
    logger.warn(
      {},
      'Other users of this machine can see --token with ps. Set SPILLWAY_TOKEN instead, or leave it out.',
    );
  }
  return listening;
}

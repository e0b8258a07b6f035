import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { printJson } from '../terminal/json.ts';
import { print } from '../terminal/streams.ts';
import { keptToken, tokenFile } from '../token-file.ts';

/** Prints the token that `serve` would ask for if it were started here. */
export async function token({ json }: GlobalOptions): Promise<number> {
  const { SPILLWAY_TOKEN: given } = process.env;
  const found = given ? { token: given } : { token: await keptToken(tokenFile()), file: tokenFile() };
  await (json ? printJson(found) : print(found.token));
  return exitStatus.succeeded;
}

import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { selectionIn, type SelectionOptions } from '../../input/letter-selection.ts';
import { withRuntime } from '../../session.ts';
import { printJson } from '../../terminal/json.ts';
import { print } from '../../terminal/streams.ts';
import { counted } from '../../terminal/text.ts';

export async function discard(ids: string[], options: GlobalOptions & SelectionOptions): Promise<number> {
  const selection = selectionIn(ids, options);
  const discarded = await withRuntime(options, ({ deadLetters }) => deadLetters.discard(selection));
  await (options.json ? printJson({ discarded }) : print(`Discarded ${counted(discarded, 'dead letter')}.`));
  return exitStatus.succeeded;
}

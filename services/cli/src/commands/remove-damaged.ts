import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { withRuntime } from '../session.ts';
import { printJson } from '../terminal/json.ts';
import { print } from '../terminal/streams.ts';

export async function removeDamaged(id: string, options: GlobalOptions): Promise<number> {
  await withRuntime(options, (runtime) => runtime.removeDamaged(id));
  if (options.json) await printJson({ id, removed: true });
  else await print(`Run ${id} is removed, with any others that shared its journal.`);
  return exitStatus.succeeded;
}

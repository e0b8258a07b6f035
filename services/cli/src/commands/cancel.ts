import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { withRuntime } from '../session.ts';
import { printJson } from '../terminal/json.ts';
import { print } from '../terminal/streams.ts';

export async function cancel(id: string, options: GlobalOptions): Promise<number> {
  const status = await withRuntime(options, (runtime) => runtime.cancel(id));
  if (options.json) await printJson({ id, status });
  else await print(status === 'cancelled' ? `Run ${id} is cancelled.` : `Run ${id} had already ended: ${status}.`);
  return exitStatus.succeeded;
}

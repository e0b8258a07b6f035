import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { withRuntime } from '../session.ts';
import { hint, resumeWords } from '../terminal/hint.ts';
import { printJson } from '../terminal/json.ts';
import { howFar } from '../terminal/stages.ts';
import { note, print } from '../terminal/streams.ts';

const explainAfterMs = 1000;

export function pause(id: string, options: GlobalOptions): Promise<number> {
  return withRuntime(options, async (runtime) => {
    const notice = setTimeout(() => note('Waiting for the calls under way to finish.'), explainAfterMs);
    const status = await runtime.pause(id).finally(() => clearTimeout(notice));
    if (options.json) await printJson({ id, status });
    else if (status === 'paused') await print(`Run ${id} is paused. ${howFar(await runtime.inspect(id))}`);
    else await print(`Run ${id} has ended: ${status}.`);
    if (status === 'paused') hint('To go on', resumeWords(id, options), options);
    return exitStatus.succeeded;
  });
}

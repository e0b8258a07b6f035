import type { RunOutcome } from 'spillway';
import { commandLine } from '../connection.ts';
import { Interrupted } from '../output/exit-status.ts';
import { deliver, type OutcomeOptions } from '../output/outcome.ts';
import type { Session } from '../session.ts';
import { resumeWords } from '../terminal/hint.ts';
import { howFar } from '../terminal/stages.ts';
import { note } from '../terminal/streams.ts';

/**
 * As `deliver`, for a run that this command has set going. Ctrl-C or SIGTERM pauses the run, and then it rejects.
 * `isRepeatable` says that the same command would go on with it.
 */
export async function attend(
  session: Session,
  id: string,
  options: OutcomeOptions,
  isRepeatable: boolean,
): Promise<RunOutcome> {
  const { runtime, signal } = session;
  try {
    return await deliver(session, id, options);
  } catch (error) {
    if (!(signal.reason instanceof Interrupted)) throw error;
  }
  note('Pausing, once the calls under way have finished. Press Ctrl-C again to quit at once.');
  const status = await runtime.pause(id);
  session.flushLogs();
  const how = isRepeatable ? 'run the same command again' : `run: ${commandLine(resumeWords(id, options), options)}`;
  if (status === 'paused') note(`Run ${id} is paused. ${howFar(await runtime.inspect(id))}\nTo go on, ${how}`);
  else note(`Run ${id} has ended meanwhile: ${status}.${status === 'cancelled' ? '' : `\nTo get its result, ${how}`}`);
  throw signal.reason;
}

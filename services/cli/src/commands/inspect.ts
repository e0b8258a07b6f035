import type { RunView } from 'spillway';
import type { GlobalOptions } from '../connection.ts';
import { exitStatus } from '../output/exit-status.ts';
import { withRuntime, withSession } from '../session.ts';
import { actorTree, headline, rehearsalLines } from '../terminal/actor-tree.ts';
import { hint } from '../terminal/hint.ts';
import { printJson } from '../terminal/json.ts';
import { print, stdoutWidth } from '../terminal/streams.ts';
import { counted, plain } from '../terminal/text.ts';

interface InspectOptions extends GlobalOptions {
  readonly watch?: boolean;
  readonly all?: boolean;
}

/** Times and timers move on even when the run does not. */
const redrawEveryMs = 1000;

export async function inspect(id: string, options: InspectOptions): Promise<number> {
  const draw = (run: RunView): string[] => [
    ...[headline(run), ...rehearsalLines(run)].map(plain),
    ...actorTree(run, { now: Date.now(), width: stdoutWidth(), all: options.all }),
  ];
  const show = (run: RunView): Promise<boolean> => (options.json ? printJson(run) : print(draw(run).join('\n')));

  if (!options.watch) {
    const run = await withRuntime(options, (runtime) => runtime.inspect(id));
    await show(run);
    if (run.openLetters > 0) hint('To see the inputs that failed', ['dlq', 'list', '--run', id], options);
    return exitStatus.succeeded;
  }
  return withSession(options, async ({ runtime, signal }) => {
    const views = runtime.watch(id, { signal });
    if (process.stdout.isTTY && !options.json) await drawInPlace(views, draw);
    else for await (const run of views) if (!(await show(run))) break;
    return signal.aborted ? exitStatus.interrupted : exitStatus.succeeded;
  });
}

async function drawInPlace(views: AsyncIterable<RunView>, draw: (run: RunView) => string[]): Promise<void> {
  const screen = (await import('log-update')).createLogUpdate(process.stdout, { showCursor: true });
  let latest: RunView | undefined;
  const redraw = (): void => latest && screen(fitted(draw(latest)).join('\n'));
  const timer = setInterval(redraw, redrawEveryMs);
  try {
    for await (latest of views) redraw();
  } finally {
    clearInterval(timer);
    screen.clear();
  }
  if (latest) await print(draw(latest).join('\n'));
}

/** What has scrolled off the screen cannot be redrawn. */
function fitted(lines: string[]): string[] {
  const room = Math.max(2, (process.stdout.rows || Infinity) - 2);
  return lines.length <= room ? lines : [...lines.slice(0, room), `… and ${counted(lines.length - room, 'more line')}`];
}

import { inspect } from 'node:util';
import type { DeadLetter, ErrorRecord } from 'spillway';
import type { GlobalOptions } from '../../connection.ts';
import { exitStatus } from '../../output/exit-status.ts';
import { withRuntime } from '../../session.ts';
import { hint } from '../../terminal/hint.ts';
import { printJson } from '../../terminal/json.ts';
import { handlerStack } from '../../terminal/stack.ts';
import { print, stdoutWidth } from '../../terminal/streams.ts';
import { table } from '../../terminal/table.ts';
import { causeOf, plain } from '../../terminal/text.ts';

export async function show(id: string, options: GlobalOptions): Promise<number> {
  const letter = await withRuntime(options, ({ deadLetters }) => deadLetters.get(id));
  await (options.json ? printJson(letter) : print(describe(letter)));
  const replay = 'To replay it (add --module MODULE if no worker is up; --input FILE replaces its input)';
  if (letter.state === 'open') hint(replay, ['dlq', 'replay', id], options);
  return exitStatus.succeeded;
}

function describe({ id, path, state, input, failure, failures }: DeadLetter): string {
  const attempts = failures.map((each) => [each.attempt, new Date(each.at).toISOString(), each.worker, causeOf(each)]);
  const sections = {
    Input: inspect(input, { depth: 6, maxArrayLength: 20, maxStringLength: 2000, breakLength: 100 }),
    Failures: table(['TRY', 'AT', 'WORKER', 'CAUSE'], attempts, stdoutWidth() - 2).join('\n'),
    'Last error': errorText(failure),
  };
  const texts = Object.entries(sections).map(([title, text]) => `${title}\n${text.replace(/^/gm, '  ')}`);
  return [plain(`Letter ${id} of ${path}: ${state}`), ...texts].join('\n\n');
}

function errorText({ message, stack, fields, cause }: ErrorRecord): string {
  return [
    stack ? handlerStack(stack) : message,
    Object.keys(fields).length > 0 && inspect(fields, { depth: 6 }),
    cause && `Caused by ${errorText(cause)}`,
  ]
    .filter(Boolean)
    .join('\n');
}

import { pathPattern } from '@spillway/history';
import { RunError, type Failure, type Loss, type LossKind, type RunOutcome, type Runtime } from 'spillway';
import { writeRows } from 'spillway/connectors';
import { commandLine, repeatedFlag, type GlobalOptions } from '../connection.ts';
import { inColumnOrder } from './column-order.ts';
import { following } from './follow.ts';
import { untilAborted, type Session } from '../session.ts';
import { printJson, printValue } from '../terminal/json.ts';
import { note } from '../terminal/streams.ts';
import { brief, causeOf, counted, number } from '../terminal/text.ts';
import { resumeWords } from '../terminal/hint.ts';

/** What the commands that end with a run's result take. */
export interface OutcomeOptions extends GlobalOptions {
  readonly module?: readonly string[];
  readonly output?: string;
  readonly escapeFormulas?: boolean;
  readonly allowDegraded?: boolean;
}

const mostListed = 10;
const dryRunPatienceMs = 5000;

const fates: Readonly<Record<LossKind, string>> = {
  ignored: 'ignored',
  logged: 'logged and nulled',
  deadLetter: 'held as dead letters',
  branch: 'left out of a union',
  partition: 'dropped with their partition',
  key: 'not joined',
  fallback: 'replaced by the fallback',
  captured: 'captured',
};

/**
 * Waits for a run to end, well or not, hands over its result, and then says how it ended. After Ctrl-C it rejects,
 * and leaves the run alone.
 */
export async function deliver(session: Session, id: string, options: OutcomeOptions): Promise<RunOutcome> {
  const { runtime } = session;
  const writing = startWriting(session, id, options);
  const outcome = await outcomeOf(session, id, options);
  const { status, revision, losses, failure } = outcome;
  session.flushLogs();
  try {
    const value = await inColumnOrder(outcome.value, () => runtime.rows(id));
    await (hasResult(outcome) ? writing?.then(note) : writing?.catch(() => undefined));
    if (options.json) await printJson({ id, status, revision, value, losses, failure });
    else if (options.output === undefined && hasResult(outcome)) await printValue(value);
  } finally {
    // Also if the file could not be written: with the run's id, the result can still be had.
    await summarise(runtime, outcome, options);
  }
  return outcome;
}

async function outcomeOf({ runtime, signal }: Session, id: string, { output }: OutcomeOptions): Promise<RunOutcome> {
  try {
    return await following(runtime, id, runtime.result(id, { value: output === undefined, signal }));
  } catch (error) {
    if (!(error instanceof RunError)) throw error;
    return error.outcome;
  }
}

export async function writeOutput(session: Session, outcome: RunOutcome, options: OutcomeOptions): Promise<void> {
  if (hasResult(outcome)) await startWriting(session, outcome.id, options)?.then(note);
}

/** The file is written as the rows come. Resolves with what to say of it, and need not be waited for at once. */
function startWriting(
  { runtime, signal, writes }: Session,
  id: string,
  options: OutcomeOptions,
): Promise<string> | undefined {
  const { output, escapeFormulas } = options;
  if (output === undefined) return undefined;
  const writing = writeRows(output, runtime.rows(id), { signal, escapeFormulas }).then(
    (rows) => `Wrote ${counted(rows, 'row')} to ${output}.`,
  );
  writes.push(writing.catch(() => undefined));
  return writing;
}

/** Says on stderr how a run ended, what it lost, and how to replay that. */
export async function summarise(runtime: Runtime, outcome: RunOutcome, options: OutcomeOptions): Promise<void> {
  const { id, status, revision, failure, losses } = outcome;
  const run = `Run ${id}${revision > 1 ? ` (revision ${revision})` : ''}`;
  if (status === 'succeeded') {
    note(`${run} succeeded.`);
    return;
  }
  const resumption = commandLine(resumeWords(id, options), options);
  if (status === 'cancelled') {
    note(`${run} was cancelled. To go on with all that it had finished: ${resumption}`);
    return;
  }
  note(failure ? `${run} failed at ${brief(failure.path)}.` : `${run} is degraded.`);
  for (const line of [...(failure ? failureLines(failure) : []), ...lossLines(losses)]) note(`  ${line}`);
  const letters = (await runtime.deadLetters.groups({ run: id })).reduce((sum, { count }) => sum + count, 0);
  if (letters === 0) return;
  if (failure) note(`To go on from there once the cause is fixed, with all that it had finished:\n  ${resumption}`);
  const output = options.output === undefined ? [] : ['--output', options.output];
  const replay = ['dlq', 'replay', '--run', id, ...repeatedFlag('--module', options.module), ...output];
  note(`To see its ${counted(letters, 'dead letter')}, and to replay once the cause is fixed:`);
  note(`  ${commandLine(['dlq', 'list', '--run', id], options)}\n  ${commandLine(replay, options)}`);
  const repeated = await stepsInTheWay(runtime, id);
  if (repeated.length === 0) return;
  note(
    `The replay would repeat ${brief(repeated.join(', '))}, which had succeeded. If that is safe, add: --rerun-steps`,
  );
}

/** The steps for which a replay would be refused. It is only advice, so with no worker to answer in time there are none. */
async function stepsInTheWay({ deadLetters }: Runtime, run: string): Promise<string[]> {
  const dryRun = deadLetters.replay({ run }, { dryRun: true, value: false });
  const [outcome] = await untilAborted(dryRun, AbortSignal.timeout(dryRunPatienceMs)).catch(() => []);
  const refused = outcome?.plan?.filter(({ action }) => action === 'refuse') ?? [];
  return [...new Set(refused.map(({ path }) => pathPattern(path)))];
}

/** A line for each node and fate, with the partitions, chunks and rounds of a node added up. */
function lossLines(losses: readonly Loss[]): string[] {
  const totals = new Map<string, Loss>();
  for (const loss of losses) {
    const key = `${loss.kind} ${pathPattern(loss.path)}`;
    const first = totals.get(key);
    totals.set(key, first ? { ...first, path: pathPattern(loss.path), count: first.count + loss.count } : loss);
  }
  return firstOf(
    [...totals.values()].map(
      ({ path, kind, count, failure }) => `${brief(path)}: ${number(count)} ${fates[kind]} (${causeOf(failure)})`,
    ),
  );
}

function failureLines(failure: Failure): string[] {
  const behind = [...(failure.primary ? [failure.primary] : []), ...(failure.causes ?? [])];
  return [causeOf(failure), ...firstOf(behind.map((cause) => `after ${brief(cause.path)}: ${causeOf(cause)}`))];
}

function firstOf(lines: string[]): string[] {
  if (lines.length <= mostListed) return lines;
  return [...lines.slice(0, mostListed), `… and ${number(lines.length - mostListed)} more`];
}

function hasResult({ status }: RunOutcome): boolean {
  return status === 'succeeded' || status === 'degraded';
}

// Decides which run a command is about: a new one, or the one that the same command has left unfinished.
import { dirname, join, resolve } from 'node:path';
import { isFinalState } from '@spillway/history';
import { UsageError, type Params, type RunSummary } from 'spillway';
import type { Session } from '../session.ts';
import { howFar } from '../terminal/stages.ts';
import { note } from '../terminal/streams.ts';
import { brief, number } from '../terminal/text.ts';
import { changesBetween, codeOf, type Code } from './code-files.ts';
import { hashOf, jobOfKey, newKey } from './job-key.ts';

const mostNamed = 3;

/** What a command line asks to have run. */
export interface Request {
  readonly module: string;
  readonly pipeline: string;
  readonly input: unknown;
  /** Of the input's files and how they are read. Undefined for a pipe. */
  readonly stamp: string | undefined;
  readonly params: Params | undefined;
  readonly deadlineMs: number | undefined;
  readonly key: string | undefined;
  /** Set if it has a start time or faults, with which a command means a new run. */
  readonly isOneOff: boolean;
  readonly resume: boolean | undefined;
  readonly fresh: boolean | undefined;
}

export interface Job {
  /** To submit it under. Without one, the same command cannot find it again. */
  readonly key?: string;
  /** The run that has the key already. */
  readonly earlier?: RunSummary | undefined;
}

/** Finds the job, and notes it in the store. Rejects with a `UsageError` if going on would mix two inputs or two versions. */
export async function openJob(session: Session, request: Request): Promise<Job> {
  const { runtime, jobs } = session;
  const { module, pipeline, stamp, params = {}, deadlineMs, key: given } = request;
  if (given === undefined && (stamp === undefined || request.isOneOff)) return {};
  const terms = [resolve(module), pipeline, stamp, Object.entries(params).sort(), deadlineMs];
  const job = given === undefined ? hashOf(terms) : jobOfKey(pipeline, given);
  const code = codeOf(module);
  const noted = await jobs.noteOf(job);
  const knownKey = given ?? noted?.key;
  let earlier = knownKey === undefined ? undefined : await jobs.runOfKey(pipeline, knownKey);

  if (earlier && given !== undefined) await checkKey(session, earlier, request, noted?.input);
  else if (earlier && (request.fresh || earlier.status === 'cancelled')) {
    if (!isFinalState(earlier.status)) note(`Run ${earlier.id}, the old job, is ${await runtime.cancel(earlier.id)}.`);
    earlier = undefined;
  }
  const isSettled = given !== undefined && isFinalState(earlier?.status ?? 'pending');
  if (earlier && noted && !request.resume && !isSettled) await checkCode(session, earlier, request, noted.code, code);

  const key = earlier?.key ?? given ?? newKey(job);
  if (!isSettled) await jobs.writeNote(job, { key, input: stamp, code });
  return { key, earlier };
}

/** For a run whose result has been handed over. The same command then starts a new one. */
export async function closeJob(
  { jobs }: Session,
  { pipeline, key }: Pick<RunSummary, 'pipeline' | 'key'>,
): Promise<void> {
  if (key !== undefined) await jobs.removeNote(jobOfKey(pipeline, key), key);
}

/**
 * For a command that names a run and its modules: a sentence, if the run is a job's and has had other code until now.
 * With `goesOn`, the job counts as having the new code from then on.
 */
export async function changeOfCode(
  { jobs }: Session,
  { id, pipeline, key }: RunSummary,
  modules: readonly string[],
  goesOn: boolean,
): Promise<string | undefined> {
  if (key === undefined || modules.length === 0) return undefined;
  const job = jobOfKey(pipeline, key);
  const noted = await jobs.noteOf(job);
  if (noted?.key !== key) return undefined;
  const versions = modules.map((module) => ({ module, code: codeOf(module) }));
  // A module is the first of its files.
  const own = versions.find(({ code }) => Object.keys(code)[0] === Object.keys(noted.code)[0]) ?? versions[0];
  const change = own && changeIn(id, own.module, noted.code, own.code);
  if (change && goesOn) await jobs.writeNote(job, { ...noted, code: own.code });
  return change;
}

/** Rejects unless the input and the params that the command gives are those of the key's run. */
export async function checkKey(
  { jobs }: Session,
  { id }: RunSummary,
  request: Request,
  notedStamp?: string,
): Promise<void> {
  const { input, stamp, params = {}, key = '' } = request;
  const refuse = (problem: string): never => {
    throw new UsageError(`--key ${brief(key)} belongs to run ${id}, ${problem}. Give another key, or leave it out.`);
  };
  if (request.fresh) refuse('so --fresh cannot start another under it');
  const had = await jobs.paramsOf(id);
  const other = Object.keys(params).find((name) => params[name] !== had[name]);
  if (other !== undefined) refuse(`which had another value for the param ${brief(other)}`);
  const isUntouched = input === undefined || (stamp !== undefined && stamp === notedStamp);
  if (!isUntouched && !(await jobs.hasInput(id, input))) refuse('which had another input');
}

async function checkCode(
  { runtime }: Session,
  { id }: RunSummary,
  request: Request,
  before: Code,
  now: Code,
): Promise<void> {
  const change = changeIn(id, request.module, before, now);
  if (!change) return;
  const run = await runtime.inspect(id);
  const lines = [
    `${change} Nothing was run.`,
    `${howFar(run)} Choose what to do:`,
    '  --resume  keeps what is done, and does the rest with the new code',
    request.key === undefined
      ? '  --fresh   gives that run up, and starts again from the first row'
      : '  or give another --key, to start again from the first row',
  ];
  throw new UsageError(lines.join('\n'));
}

function changeIn(id: string, module: string, before: Code, now: Code): string | undefined {
  const changed = changesBetween(before, now).map((file) => brief(join(dirname(module), file)));
  if (changed.length === 0) return undefined;
  const more = changed.length > mostNamed ? ` and ${number(changed.length - mostNamed)} more` : '';
  return `The code has changed since run ${id} began this job: ${changed.slice(0, mostNamed).join(', ')}${more}.`;
}

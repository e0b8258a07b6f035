import { UsageError, type LetterFilter, type ReplayOptions, type RunOutcome, type Runtime } from 'spillway';
import { editedInput, whole } from '../../input/edited-input.ts';
import { inputFilesOf, inputFrom, readOptionsIn, type InputOptions } from '../../input/input.ts';
import { selectionIn, type SelectionOptions } from '../../input/letter-selection.ts';
import { checkOutputFile } from '../../output/output.ts';
import type { SheetOptions } from './sheet/edits.ts';
import { noteEdits, printChanges } from './sheet/summary.ts';

export interface RequestOptions extends SelectionOptions, InputOptions, SheetOptions {
  readonly edits?: string;
  readonly output?: string;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

/** Which letters a command replays, and how to replay them with their new inputs. */
export interface ReplayRequest {
  readonly selection: string[] | LetterFilter;
  readonly replay: (options: ReplayOptions) => Promise<RunOutcome[]>;
}

type RequestFor = (runtime: Runtime) => Promise<ReplayRequest>;

/** Reads and checks all that needs no store. */
export function prepareRequest(ids: string[], options: RequestOptions): Promise<RequestFor> {
  return options.edits === undefined ? fromArguments(ids, options) : fromSheet(options.edits, ids, options);
}

async function fromArguments(ids: string[], options: RequestOptions): Promise<RequestFor> {
  if (options.ambiguous) throw new UsageError('--ambiguous is for the cells of an edited file. Add --edits FILE.');
  const selection = selectionIn(ids, options);
  const files = await inputFilesOf(options);
  await checkOutputFile(options, files);
  const edit = await whole(await inputFrom(files, options));
  return async (runtime) => {
    const input = edit === undefined ? undefined : await editedInput(runtime, selection, edit, options);
    return { selection, replay: (settings) => runtime.deadLetters.replay(selection, { input, ...settings }) };
  };
}

async function fromSheet(file: string, ids: string[], options: RequestOptions): Promise<RequestFor> {
  if (ids.length > 0) throw new UsageError('--edits replays the letters that its file has rows for. Give no ids.');
  await checkOutputFile(options, [file]);
  const [{ readSheet }, { editsIn }] = await Promise.all([import('./sheet/read-sheet.ts'), import('./sheet/edits.ts')]);
  const sheet = await readSheet(file, readOptionsIn(options));
  return async ({ deadLetters }) => {
    const edits = await editsIn(sheet, deadLetters, options);
    noteEdits(file, edits, options);
    if (options.dryRun && !options.json) await printChanges(edits);
    const selection = [...edits.lines.keys()];
    // Only the worker knows some misfits, such as that of a batch's length. It names the letter.
    const withLine = (cause: unknown): never => {
      const line = cause instanceof UsageError && edits.lines.get(/^Letter (\S+):/.exec(cause.message)?.[1] ?? '');
      throw line ? new UsageError(`${file}, line ${line}: ${cause.message}`, { cause }) : cause;
    };
    return {
      selection,
      replay: (settings) => deadLetters.replay(selection, { edits: edits.inputs, ...settings }).catch(withLine),
    };
  };
}

import { refusalIn, type BatchHistory, type Order, type ReplayTerms } from '@spillway/journal';
import { numbersIn, rangesOf, UsageError } from '@spillway/base';
import type { AnswerEntry, PlannedWork, RunHistory } from '@spillway/history';
import { copy } from '@spillway/values';
import type { DeadLetter, DeadLetters, LetterFilter, LetterGroup, LetterSelection } from '../letters-api.ts';
import type { Page, PageOptions, RunOutcome } from '../common-api.ts';
import type { LetterToEdit, ReplayOptions } from '../letters-api.ts';
import type { Directory } from '../queries/directory.ts';
import { findLetters, groupLetters, letterLoader, type LetterSources } from '../queries/letter-search.ts';
import { checkOptions } from '../option-rules.ts';
import { pageOf, parseCursor, type Findable } from '../queries/paging.ts';
import { ChosenLetters, openLetter, type ChosenRun } from './chosen-letters.ts';
import { LetterEdits } from './letter-edits.ts';
import { lettersToEdit } from './letters-to-edit.ts';
import { ReplayOutcomes } from './replay-outcomes.ts';

/** The longest that a replay follows a batch before it orders the next. It comes back for the runs that take longer. */
const mostFollowMs = 200;

export interface LetterTools extends LetterSources {
  readonly directory: Directory;
  /** Throws if the runtime is closed. */
  checkOpen(): void;
}

export class DeadLetterOffice implements DeadLetters {
  constructor(private readonly tools: LetterTools) {}

  async list(filter: LetterFilter & PageOptions = {}): Promise<Page<DeadLetter>> {
    this.tools.checkOpen();
    checkOptions('deadLetters.list', filter);
    const found = findLetters(this.tools, filter, parseCursor(filter.cursor));
    const load = letterLoader();
    async function* each(): AsyncGenerator<Findable<DeadLetter>> {
      for await (const { position, number, run, letters } of found) {
        for (const letter of letters) yield { cursor: [position, number, letter], load: () => load(run, letter) };
      }
    }
    return pageOf(each(), filter);
  }

  async groups(filter: LetterFilter = {}): Promise<LetterGroup[]> {
    this.tools.checkOpen();
    checkOptions('deadLetters', filter);
    return groupLetters(this.tools, filter);
  }

  async get(id: string): Promise<DeadLetter> {
    this.tools.checkOpen();
    const { run, letter } = await openLetter(this.tools.reader, id);
    return letterLoader()(run, letter);
  }

  async *getMany(ids: Iterable<string>): AsyncGenerator<LetterToEdit> {
    this.tools.checkOpen();
    yield* lettersToEdit(this.tools.reader, typeof ids === 'string' ? [ids] : ids);
  }

  async discard(selection: LetterSelection): Promise<number> {
    let count = 0;
    const chosen = await this.choose(selection);
    await chosen.eachBatch(async (batch, runs) => {
      const orders = runs.flatMap(({ number, letters }): Order[] => {
        const open = numbersIn(letters).filter((letter) => runOf(batch, number).letters.stateOf(letter) === 'open');
        count += open.length;
        return open.length > 0 ? [{ type: 'discard', run: number, letters: rangesOf(open) }] : [];
      });
      if (orders.length > 0) await this.tools.reader.command(batch, orders);
    });
    return count;
  }

  async replay(selection: LetterSelection, options: ReplayOptions = {}): Promise<RunOutcome[]> {
    checkOptions('deadLetters.replay', options);
    const { reader, store } = this.tools;
    const { input, edits: given, value, ...rest } = options;
    if (input !== undefined && given)
      throw new UsageError('deadLetters.replay: input and edits both give new inputs. Leave out one of them.');
    const edits = given && new LetterEdits(given);
    const terms: ReplayTerms = { ...rest, edit: input === undefined ? undefined : [copy(input, 'input')] };
    const chosen = await this.choose(selection);
    await this.checkReplayable(chosen, terms, edits);
    const outcomes = new ReplayOutcomes(chosen.runCount, value ?? true, store.blobs);
    const follow = async (batch: BatchHistory, runs: readonly ChosenRun[], until?: number): Promise<void> => {
      for (const { number } of runs) await reader.followToEnd({ batch, number, run: runOf(batch, number) }, until);
      outcomes.addEnded(runs.map(({ number, place }) => ({ place, run: runOf(batch, number) })));
    };
    const plans: (readonly PlannedWork[] | undefined)[] = [];
    let refusal: string | undefined;
    await chosen.eachBatch(async (batch, runs) => {
      const began = store.clock.now();
      const answers = await this.order(batch, runs, terms, edits);
      refusal ??= answers.find((answer) => answer.refusal)?.refusal;
      if (terms.dryRun) runs.forEach(({ place }, at) => (plans[place] = answers[at]?.plan));
      // It waits only as long as the answer took, so that slow runs keep no others from starting.
      const now = store.clock.now();
      await follow(batch, runs, now + Math.min(now - began, mostFollowMs));
    });
    refuse(refusal);
    await chosen.eachBatch(follow, ({ place }) => !outcomes.has(place));
    const all = await outcomes.load();
    return terms.dryRun ? all.map((outcome, place) => ({ ...outcome, plan: plans[place] ?? [] })) : all;
  }

  private async choose(selection: LetterSelection): Promise<ChosenLetters> {
    this.tools.checkOpen();
    if (typeof selection === 'string' || Array.isArray(selection))
      return ChosenLetters.byId(this.tools, [selection].flat());
    // Null is refused here, so that a missing argument never means every letter.
    checkOptions('deadLetters', Object(selection) === selection ? selection : null);
    return ChosenLetters.byFilter(this.tools, selection as LetterFilter);
  }

  /** Throws before anything is run. */
  private async checkReplayable(
    chosen: ChosenLetters,
    terms: ReplayTerms,
    edits: LetterEdits | undefined,
  ): Promise<void> {
    const { edit, version } = terms;
    const count = chosen.letterCount;
    if (edit && count !== 1)
      throw new UsageError(`An edited input is for one dead letter, and ${count} are chosen. Give the id of one.`);
    refuse(chosen.refusal);
    await edits?.checkAreOf(chosen);

    for (const pipeline of chosen.pipelines) {
      if (await this.tools.directory.isServed(pipeline, version)) continue;
      const which = version === undefined ? 'No worker' : `No worker of version '${version}'`;
      throw new UsageError(
        `${which} has the pipeline '${pipeline}', so nothing was replayed. Start one, or give its module (--module).`,
        { code: 'refused' },
      );
    }
    // The worker checks a single run as it replays it.
    if (chosen.runCount < 2 || terms.dryRun || (terms.rerunSteps && !edits)) return;
    await chosen.eachBatch(async (batch, runs) => {
      const answers = await this.order(batch, runs, { ...terms, dryRun: true }, edits);
      runs.forEach(({ number }, at) =>
        refuse(answers[at]?.refusal ?? refusalIn(runOf(batch, number).id, answers[at]?.plan ?? [])),
      );
    });
  }

  private order(
    batch: BatchHistory,
    runs: readonly ChosenRun[],
    terms: ReplayTerms,
    edits: LetterEdits | undefined,
  ): Promise<AnswerEntry[]> {
    return this.tools.reader.command(
      batch,
      runs.map(({ number, letters, seenRevision }) => ({
        ...terms,
        type: 'replay',
        run: number,
        letters,
        seenRevision,
        edits: edits?.ofRun(runOf(batch, number).id),
      })),
    );
  }
}

function runOf(batch: BatchHistory, number: number): RunHistory {
  return batch.runs[number] as RunHistory;
}

function refuse(refusal: string | undefined): void {
  if (refusal) throw new UsageError(refusal, { code: 'refused' });
}

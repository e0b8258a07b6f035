import type { RunEnd } from '@spillway/actors';
import { cancelledRefusal, refusalIn, type BatchHistory, type Order, type ReplayTerms } from '@spillway/journal';
import { addTo, rangesOf, UsageError } from '@spillway/base';
import { isFinalState, parseLetterId, type AnswerEntry } from '@spillway/history';
import { copy } from '@spillway/values';
import pLimit from 'p-limit';
import type { DeadLetter, DeadLetters, LetterFilter, LetterGroup, LetterSelection } from '../api.ts';
import type { Page, PageOptions, ReplayOptions, RunOutcome } from '../api.ts';
import type { Directory } from '../queries/directory.ts';
import type { OpenRun } from '../queries/journal-reader.ts';
import { findLetters, groupLetters, letterLoader, type LetterSources } from '../queries/letter-search.ts';
import { checkOptions } from '../option-rules.ts';
import { pageOf, parseCursor, type Findable } from '../queries/paging.ts';
import { endIn, outcomeOf } from './run-ends.ts';

const batchesAtOnce = 32;

type Chosen = OpenRun & { readonly letters: number[] };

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
    const [{ run, letters }] = (await this.choose(id)) as [Chosen];
    return letterLoader()(run, letters[0] as number);
  }

  async discard(selection: LetterSelection): Promise<number> {
    const chosen = (await this.choose(selection))
      .map((one) => ({ ...one, letters: one.letters.filter((letter) => one.run.letters.stateOf(letter) === 'open') }))
      .filter(({ letters }) => letters.length > 0);
    await this.order(chosen, ({ number, letters }) => ({ type: 'discard', run: number, letters: rangesOf(letters) }));
    return chosen.reduce((total, { letters }) => total + letters.length, 0);
  }

  async replay(selection: LetterSelection, options: ReplayOptions = {}): Promise<RunOutcome[]> {
    checkOptions('deadLetters.replay', options);
    const { input, value, ...rest } = options;
    const terms: ReplayTerms = { ...rest, edit: input === undefined ? undefined : [copy(input, 'input')] };
    const chosen = await this.choose(selection);
    await this.checkReplayable(chosen, terms);
    // Taken now, so that a letter which someone else replays in the meantime is not replayed again.
    const seen = new Map(
      chosen.map(({ run }) => [run, isFinalState(run.status) ? run.revision : Math.max(1, run.revision - 1)]),
    );
    const ask = (given: ReplayTerms): Promise<AnswerEntry[]> =>
      this.order(chosen, ({ number, run, letters }) => ({
        ...given,
        type: 'replay',
        run: number,
        letters: rangesOf(letters),
        seenRevision: seen.get(run) ?? 1,
      }));
    if (chosen.length > 1 && !terms.dryRun && !terms.rerunSteps) {
      const plans = await ask({ ...terms, dryRun: true });
      refuseAny(plans.map(({ plan = [] }, at) => refusalIn(chosen[at]?.run.id ?? '', plan)));
    }
    const answers = await ask(terms);
    refuseAny(answers.map(({ refusal }) => refusal));
    const outcomes: RunOutcome[] = [];
    for (const [at, { batch, number, run }] of chosen.entries()) {
      await this.tools.reader.followToEnd({ batch, number, run });
      const outcome = await outcomeOf(run.id, endIn(run) as RunEnd, value);
      outcomes.push(terms.dryRun ? { ...outcome, plan: answers[at]?.plan ?? [] } : outcome);
    }
    return outcomes;
  }

  private async choose(selection: LetterSelection): Promise<Chosen[]> {
    const { reader } = this.tools;
    this.tools.checkOpen();
    const chosen = new Map<string, Chosen>();
    if (typeof selection !== 'string' && !Array.isArray(selection)) {
      // Null is refused here, so that a missing argument never means every letter.
      checkOptions('deadLetters', Object(selection) === selection ? selection : null);
      for await (const found of findLetters(this.tools, selection as LetterFilter)) chosen.set(found.run.id, found);
      return [...chosen.values()];
    }
    const batches = new Map<string, BatchHistory>();
    for (const id of new Set<string>([selection].flat())) {
      const { runId = '', number = 0 } = parseLetterId(id) ?? {};
      const opened = chosen.get(runId) ?? (await reader.open(runId, 'outline', batches).catch(unlessUnknown));
      if (!opened?.run.letters.stateOf(number)) {
        throw new UsageError(
          `There is no dead letter '${id}' here. List the open ones with deadLetters.list, or spillway dlq list.`,
          { code: 'notFound' },
        );
      }
      if (!chosen.get(runId)?.letters.push(number)) chosen.set(runId, { ...opened, letters: [number] });
    }
    for (const { letters } of chosen.values()) letters.sort((a, b) => a - b);
    return [...chosen.values()];
  }

  private async checkReplayable(chosen: readonly Chosen[], { edit, version }: ReplayTerms): Promise<void> {
    const count = chosen.reduce((total, { letters }) => total + letters.length, 0);
    if (edit && count !== 1)
      throw new UsageError(`An edited input is for one dead letter, and ${count} are chosen. Give the id of one.`);
    refuseAny(chosen.map(({ run }) => cancelledRefusal(run)));

    for (const pipeline of new Set(chosen.map(({ run }) => run.pipeline))) {
      if (await this.tools.directory.isServed(pipeline, version)) continue;
      const which = version === undefined ? 'No worker' : `No worker of version '${version}'`;
      throw new UsageError(
        `${which} has the pipeline '${pipeline}', so nothing was replayed. Start one, or give its module (--module).`,
        { code: 'refused' },
      );
    }
  }

  /** Sends an order for each chosen run, a batch at a time, and resolves with the answers in the same order. */
  private async order(chosen: readonly Chosen[], orderFor: (one: Chosen) => Order): Promise<AnswerEntry[]> {
    const byBatch = new Map<BatchHistory, Chosen[]>();
    for (const one of chosen) addTo(byBatch, one.batch, one);
    const answers = new Map<Chosen, AnswerEntry>();
    await pLimit(batchesAtOnce).map([...byBatch], async ([batch, runs]) => {
      const given = await this.tools.reader.command(batch, runs.map(orderFor));
      runs.forEach((one, at) => answers.set(one, given[at] as AnswerEntry));
    });
    return chosen.map((one) => answers.get(one) as AnswerEntry);
  }
}

function refuseAny(refusals: readonly (string | undefined)[]): void {
  const refusal = refusals.find(Boolean);
  if (refusal) throw new UsageError(refusal, { code: 'refused' });
}

function unlessUnknown(error: unknown): undefined {
  if (error instanceof UsageError) return undefined;
  throw error;
}

import type { Clock, Failure, Ranges } from '@spillway/base';
import type { ActorDetail, ActorHistory, Finish, Stamp } from '@spillway/history';
import { rowCount, type Value, type ValueRef } from '@spillway/values';
import type { Failed, Succeeded } from '../kernel/outcome.ts';
import type { Note, Recorder } from './recorder.ts';
import type { ActorLog, Recorded, RunJournal } from './run-journal.ts';

interface Journal extends RunJournal {
  readonly run: number;
  readonly recorder: Recorder;
}

/** Writes the entries of one actor of a durable run. */
export class DurableLog implements ActorLog, Note {
  rosterPlace = -1;
  readonly past: ActorHistory | undefined;
  private failures: Failure[] | undefined;
  private letter: number | undefined;

  constructor(
    private readonly journal: Journal,
    private readonly actor: Recorded,
    private readonly clock: Pick<Clock, 'date'>,
    /** What goes with its next entry. */
    private unwritten: ActorDetail | undefined,
  ) {
    this.past = journal.pastOf(actor.path);
    this.letter = this.past?.detail.letter;
  }

  write(state: string, detail?: ActorDetail): void {
    const { run, recorder } = this.journal;
    const { path, kind } = this.actor;
    recorder.appendState({ type: 'actor', run, path, kind, state, at: this.clock.date() }, this.unwritten, detail);
    this.unwritten = undefined;
    if (this.rosterPlace >= 0) recorder.forget(this);
  }

  note(detail: ActorDetail): void {
    this.unwritten = this.unwritten ? { ...this.unwritten, ...detail } : detail;
    if (this.rosterPlace < 0) this.journal.recorder.later(this);
  }

  writeNote(): void {
    if (!this.actor.hasEnded) this.write(this.actor.state);
  }

  remember(failure: Failure): void {
    // Each row of a chunk has a history of its own.
    (this.failures ??= this.actor.kind === 'chunk' ? [] : [...(this.past?.failures ?? [])]).push(failure);
  }

  leaveLetter(failure: Failure, input: Value | undefined): Ranges {
    const row = { input: undefined, failures: this.failures ?? [failure], letter: this.letter };
    const { numbers } = this.journal.openLetters(this.actor.path, [row], failure, input);
    this.letter = numbers[0];
    this.unwritten = { ...this.unwritten, letter: this.letter };
    return numbers;
  }

  edited(input: Value): Value {
    if (!this.past) return input;
    const { journal } = this;
    const given = journal.edits?.inputOf(this.letter);
    const earlier = this.past.detail.edit;
    if (!given && !earlier) return input;
    const inPlaceOf = journal.stampOf([input]) as Stamp;
    if (given) this.unwritten = { ...this.unwritten, edit: { value: journal.refOf(given) as ValueRef, inPlaceOf } };
    return given ?? (earlier?.inPlaceOf === inPlaceOf ? (journal.valueOf(earlier.value) as Value) : input);
  }

  finish(outcome: Succeeded | Failed, absorbed: Failure | undefined): ActorDetail {
    const { letter } = this;
    const finish = this.finishOf(outcome);
    const stillLost = outcome.type === 'failed' ? outcome.letters[0] : outcome.losses[0]?.letters[0];
    if (letter && letter !== stillLost) this.journal.close([letter], 'replayed');
    const failure = outcome.type === 'failed' ? outcome.failure : absorbed;
    const rowsOut = this.actor.kind === 'chunk' ? undefined : rowCount(outcome.value);
    return failure || rowsOut !== undefined ? { finish, failure, rowsOut } : { finish };
  }

  private finishOf(outcome: Succeeded | Failed): Finish {
    const { journal, actor } = this;
    const stamp = journal.stampOf(actor.reads()) as Stamp;
    const { shape } = actor.node;
    const value = journal.refOf(outcome.value);
    if (outcome.type === 'succeeded' && outcome.losses.length === 0) return { stamp, shape, value };
    const losses = outcome.losses.map((loss) => ({ ...loss, caught: journal.refOf(loss.caught) }));
    if (outcome.type === 'succeeded') return { stamp, shape, value, losses };
    const { failure, letters, round, halts } = outcome;
    const failed = { failure, letters, round, halts, input: journal.refOf(outcome.input) };
    return { stamp, shape, value, losses, failed };
  }
}

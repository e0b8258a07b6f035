import type { Context } from 'spillway';
import { allSlots, wakeLog } from '../../libs/journal/src/parking/slots.ts';
import { ballast } from './pipelines.ts';
import type { World } from './world.ts';

/** Put in a result by the call that made it, so that two results of one unit can be told apart. */
const markPattern = /^§(\S+) (.+) #\d+$/;

/** Watches every handler call and every answer, from outside all processes. */
export class Witness {
  /** The runs that a handler has been called for. */
  readonly runs = new Set<string>();
  /** The calls that never return, each of which must be told to stop. */
  readonly hanging: { worker: string; unit: string; signal: AbortSignal }[] = [];
  private readonly marks = new Map<string, { mark: string; by: string }>();
  private readonly keys = new Map<string, string>();
  private readonly failures = new Map<string, number>();
  calls = 0;

  constructor(private readonly world: World) {}

  /** Returns the mark for this call's result. `retryMs` is the wait that the unit's policy promises. */
  called(worker: string, name: string, input: unknown, ctx: Context, retryMs: number): string {
    const { world } = this;
    const { runId, revision, attempt, idempotencyKey } = ctx;
    const unit = `${runId} ${name}`;
    world.trace.add(worker, `runs ${unit}, attempt ${attempt}`);
    this.runs.add(runId);
    world.delays.called(runId);
    this.saw(`${unit} on ${worker}`, input);
    const key = this.keys.get(unit) ?? idempotencyKey;
    this.keys.set(unit, key);
    world.require(key === idempotencyKey, () => `R1: ${unit} was given two idempotency keys.`);
    if (attempt > 1) {
      const failedAt = this.failures.get(`${unit} ${revision} ${attempt - 1}`);
      const waitedMs = world.timeline.calendar.now() - (failedAt ?? -Infinity);
      world.require(failedAt, () => `R4: ${unit} is on attempt ${attempt}, and the one before had not failed.`);
      world.require(
        waitedMs >= retryMs - world.dates.errorMs,
        () => `R5: ${unit} was retried after ${waitedMs} ms, not ${retryMs}.`,
      );
    }
    return `§${unit} #${++this.calls}`;
  }

  /** Queueing a batch again must not hide that its message was acknowledged while its runs were under way and it had no wake. */
  requeued(batch: string): void {
    const { world } = this;
    const hasBegun = [...this.runs].some((id) => id.startsWith(`${batch}-`));
    const isQueued = [...world.server.queues.messages].some(({ bytes }) => Buffer.from(bytes).includes(batch));
    // The message of a damaged journal is acknowledged when it is set aside.
    world.require(
      !hasBegun || isQueued || this.hasWake(batch) || world.isDamaged(batch) || world.mayHaveLostMessages,
      () => `R1: the message of ${batch} was acknowledged before its runs had ended.`,
    );
  }

  private hasWake(batch: string): boolean {
    const { storage } = this.world.server;
    const isIn = (log: string, after: number): boolean => {
      const page = storage.recordsAfter(log, after);
      const last = page.at(-1);
      return (
        last !== undefined && (page.some(({ bytes }) => Buffer.from(bytes).includes(batch)) || isIn(log, last.sequence))
      );
    };
    return allSlots.some((slot) => isIn(wakeLog(slot), 0));
  }

  failed(name: string, { runId, revision, attempt }: Context): void {
    const key = `${runId} ${name} ${revision} ${attempt}`;
    if (!this.failures.has(key)) this.failures.set(key, this.world.timeline.calendar.now());
  }

  /** Whoever sees a unit's result, a handler, a caller or a reader of the journal, must see the same one. */
  saw(by: string, value: unknown): void {
    if (typeof value === 'object' && value !== null) return Object.values(value).forEach((part) => this.saw(by, part));
    if (typeof value !== 'string' || !value.startsWith('§')) return;
    const unit = value.slice(1, value.lastIndexOf(' '));
    const first = this.marks.get(unit) ?? { mark: value, by };
    this.marks.set(unit, first);
    this.world.require(
      first.mark === value,
      () => `R1: a unit has two results: ${first.by} saw ${first.mark}, and ${by} saw ${value}.`,
    );
  }
}

/** The value as text, without what differs from one correct run to another. */
export function unmarked(value: unknown): string {
  return JSON.stringify(value ?? null, (key, part: unknown) => {
    if (key === 'child') return typeof part;
    if (typeof part !== 'string') return part;
    if (part.length > 200) return part === ballast ? 'the ballast' : 'another long text';
    return part.replace(markPattern, '$2');
  });
}

import type { Cancel, Failure } from '@spillway/base';
import { loggableError } from '@spillway/failures';
import type { FailureCallback, Graph, Node } from '@spillway/graph';
import { isReachedBy, type Fault, type Params } from '@spillway/history';
import { copy } from '@spillway/values';
import { noJournal, type RunJournal } from '../journal/run-journal.ts';
import type { Host } from './host.ts';
import { loggable } from './loggable.ts';
import { Mailbox, type Recipient } from './mailbox.ts';
import { Permits } from './permits.ts';
import type { RunSpans } from './run-spans.ts';
import { Flights } from './flights.ts';

export interface RunSetup {
  readonly id: string;
  readonly graph: Graph;
  readonly host: Host;
  /** Absent for a run that is not durable. */
  readonly ledger?: RunJournal | undefined;
  /** The worker that had this run before, if it was lost without handing it back. */
  readonly lostSupervisor?: string | undefined;
}

/** What the actors of one revision of a run share. */
export class Run extends Mailbox {
  readonly id: string;
  readonly graph: Graph;
  readonly host: Host;
  readonly journal: RunJournal;
  readonly revision: number;
  readonly lostSupervisor: string | undefined;
  /** Absent unless the program traces. */
  spans: RunSpans | undefined;
  environment: Params | undefined;
  deadlineAt = Infinity;
  /** What it rehearses. */
  faults: readonly Fault[] | undefined;
  readonly flights = new Flights();
  /** How many loads, stores and submits its actors wait for. */
  awaiting = 0;
  /** The path of a capture that has decided that the run must fail. */
  doomedAt: string | undefined;
  /** The paths of the nodes that have handed on the rows after a lost one, which a replay may yet try afresh. */
  gapsAt: Set<string> | undefined;
  private timers: Set<{ readonly time: number }> | undefined;
  private permits: Map<Node, Permits> | undefined;

  constructor({ id, graph, host, ledger = noJournal, lostSupervisor }: RunSetup) {
    super(host.clock);
    this.id = id;
    this.graph = graph;
    this.host = host;
    this.journal = ledger;
    this.revision = ledger.revision;
    this.lostSupervisor = lostSupervisor;
  }

  /** How many of its attempts are under way. */
  get attempting(): number {
    return this.flights.size;
  }

  /** The time of its earliest timer, if it waits for nothing else. A takeover at that time would lose nothing. */
  get idleUntil(): number | undefined {
    if (this.attempting > 0 || this.awaiting > 0 || !this.timers?.size) return undefined;
    let earliest = Infinity;
    for (const { time } of this.timers) earliest = Math.min(earliest, time);
    return earliest;
  }

  postAt<E>(time: number, recipient: Recipient<E>, event: E): Cancel {
    const timer = { time };
    const timers = (this.timers ??= new Set()).add(timer);
    const cancel = this.host.clock.at(time, () => {
      timers.delete(timer);
      this.post(recipient, event);
    });
    return () => {
      timers.delete(timer);
      cancel();
    };
  }

  /** Resolves when all that has been decided so far is stored. Undefined if nothing is stored. */
  committed(): Promise<void> | undefined {
    return this.journal.isDurable ? new Promise((resolve) => this.journal.afterCommit(resolve)) : undefined;
  }

  /** The same for every instance of the node in this run. */
  permitsOf(node: Node): Permits {
    const permits = this.permits?.get(node) ?? new Permits();
    (this.permits ??= new Map()).set(node, permits);
    return permits;
  }

  faultsAt(path: string): Fault[] | undefined {
    const faults = this.faults?.filter((fault) => isReachedBy(path, fault.path));
    return faults?.length ? faults : undefined;
  }

  /** Logs a failure that a policy retries or turns into null. */
  log(node: Node, failure: Failure, retryInMs?: number): void {
    const { path, attempt, kind, code, at } = failure;
    const { message, stack } = loggable(failure);
    const fields = { runId: this.id, path, attempt, kind, code, retryInMs };
    if (retryInMs !== undefined) this.host.retried(this.graph.name, path);
    this.host.logger.warn(fields, retryInMs === undefined ? message : `Retrying in ${retryInMs} ms: ${message}`);
    if (!node.options.logPath) return;
    const event = retryInMs === undefined ? 'error' : 'retry';
    const line = {
      time: new Date(at).toISOString(),
      event,
      ...fields,
      message,
      classes: failure.classes,
      stack,
    };
    this.host.appendLine(node.options.logPath, line);
  }

  /** Calls the callbacks for a failure that will not be retried. */
  announce(node: Node, failure: Failure): void {
    const own = node.body.graph;
    const callbacks = [
      node.options.onFailure,
      own.onError,
      own !== this.graph && this.graph.onError,
      this.host.onError,
    ];
    if (!callbacks.some(Boolean)) return;
    const call = async (callback: FailureCallback): Promise<void> => {
      try {
        await callback(copy(failure), { id: this.id, pipeline: this.graph.name });
      } catch (error) {
        const err = loggableError(error);
        this.host.logger.error(
          { runId: this.id, path: failure.path, err },
          `A failure callback threw: ${error instanceof Error ? err.message : 'not an Error'}`,
        );
      }
    };
    // Outside the mailbox, so that a callback which cancels the run finds it at rest.
    this.journal.afterCommit(() =>
      queueMicrotask(() => callbacks.forEach((callback) => callback && void call(callback))),
    );
  }
}

import { RunActor, type Host, type RunEnd, type RunRequest } from '@spillway/actors';
import type { Graph } from '@spillway/graph';
import { ofFullWorkers, type JobSender, type Scheduler, type Service, type Wire } from '@spillway/executor';
import { Roster, sleep, UsageError, type Cancel, type Failure } from '@spillway/base';
import { makeFailure } from '@spillway/failures';
import { fromWire, toWire, type BlobReader, type Value, type WireValue } from '@spillway/values';
import { closedError } from '../client/results.ts';
import { endFromWire, endToWire, type WireEnd } from '../client/run-ends.ts';
import type { Tally } from '../metrics/tally.ts';

/** How long a caller looks for a worker with room. */
const patienceMs = 2000;

export interface OnlineRequest<V = Value> extends RunRequest {
  readonly id: string;
  readonly pipeline: string;
  readonly input: V;
}

/** A run that is not durable, as its caller holds it. */
export interface OnlineRun {
  readonly ended: Promise<RunEnd>;
  readonly cancel: Cancel;
}

type OnlineReport = WireEnd | { readonly type: 'lost' };

function subjectOf(pipeline: string): string {
  return `run/${pipeline}`;
}

/** Supervises runs that store nothing, for this process and for others. */
export class OnlineRuns {
  private readonly live = new Roster<RunActor>();

  constructor(
    private readonly host: Host,
    private readonly tally: Tally,
  ) {}

  get size(): number {
    return this.live.size;
  }

  start({ id, pipeline, input, ...request }: OnlineRequest): OnlineRun {
    const startedAt = this.host.clock.now();
    let actor!: RunActor;
    const ended = new Promise<RunEnd>((resolve) => {
      actor = new RunActor(
        { id, graph: this.host.registry.find(pipeline) as Graph, host: this.host },
        request,
        (end) => {
          this.live.delete(actor);
          this.tally.ended(pipeline, startedAt, end);
          resolve(end);
        },
      );
    });
    this.live.add(actor);
    actor.start(input);
    return { ended, cancel: () => actor.cancel() };
  }

  service(blobs: BlobReader, scheduler: Scheduler): Service {
    return {
      subjects: this.host.registry.names.map(subjectOf),
      hasRoom: (promised) => scheduler.hasRoomForRun(promised),
      makesRoom: (payload, promised) =>
        scheduler.makesRoomForRun((payload as OnlineRequest<WireValue>).pipeline, true, promised),
      start: (payload, line) => {
        const request = payload as OnlineRequest<WireValue>;
        let isDropped = false;
        const deadlineAt = request.deadlineAt === undefined ? undefined : request.deadlineAt + line.aheadMs;
        const { ended, cancel } = this.start({ ...request, deadlineAt, input: fromWire(request.input, blobs) });
        void ended.then((end) => (isDropped ? undefined : line.send(endToWire(end), true)));
        return () => {
          isDropped = true;
          cancel();
        };
      },
    };
  }

  cancelAll(): void {
    for (const actor of this.live.all) actor.cancel();
  }
}

/** Has a worker in another process supervise the run. If that worker is lost, and not back in a few seconds, the run fails. */
export function runElsewhere(
  request: OnlineRequest,
  sender: JobSender,
  { id, clock }: Wire,
  blobs: BlobReader,
): OnlineRun {
  const { pipeline, deadlineAt = Infinity } = request;
  let withdraw: Cancel | undefined;
  let isOver = false;
  let finish!: (end: RunEnd | Error) => void;
  const ended = new Promise<RunEnd>((resolve, reject) => {
    // The supervisor keeps the deadline. This timer is for a supervisor that is frozen or cut off.
    const cancelTimer =
      deadlineAt < Infinity
        ? clock.at(deadlineAt + 250, () =>
            fail('deadline', 'RUN_DEADLINE', 'The run did not finish before its deadline.'),
          )
        : undefined;
    finish = (end) => {
      isOver = true;
      cancelTimer?.();
      withdraw?.();
      if (end instanceof Error) reject(end);
      else resolve(end);
    };
  });
  const fail = (kind: Failure['kind'], code: string, message: string): void => {
    const failure = makeFailure({ kind, code, message }, { path: pipeline, attempt: 1, worker: id, at: clock.date() });
    finish({ status: kind === 'cancelled' ? kind : 'failed', revision: 1, losses: [], failure });
  };
  const lost = (): void =>
    fail(
      'crashed',
      'SUPERVISOR_LOST',
      'The worker that supervised the run is gone, and the run is not durable. Run it again.',
    );
  const offer = (subject: string, payload: object): Promise<boolean> => {
    if (isOver) return Promise.resolve(true);
    if (sender.isClosed) throw closedError();
    const { accepted, cancel } = sender.offer({
      subject,
      payload,
      isRepeatable: false,
      isLast: () => true,
      hear: (given) => {
        const report = given as OnlineReport;
        if ('type' in report) lost();
        else finish(endFromWire(report, blobs));
        return undefined;
      },
      lost,
    });
    withdraw = cancel;
    return accepted;
  };
  const place = async (): Promise<void> => {
    const payload = { ...request, input: toWire(request.input) };
    const until = clock.now() + patienceMs;
    const subject = subjectOf(pipeline);
    for (let pause = 1; ; pause = Math.min(50, pause * 2)) {
      if ((await offer(subject, payload)) || (await offer(ofFullWorkers(subject), payload))) return;
      if (clock.now() > until)
        throw new UsageError(
          `No worker that has '${pipeline}' took the run within ${patienceMs} ms. Start one, or add more.`,
          { code: 'noWorker' },
        );
      await sleep(clock, pause);
    }
  };
  place().catch(finish);
  return { ended, cancel: () => fail('cancelled', 'CANCELLED', 'The run was cancelled.') };
}

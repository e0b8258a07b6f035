import type { ActorKind } from '@spillway/graph';
import type { Failure } from '@spillway/base';
import { parentPath, pathPattern, startSpan } from '@spillway/history';
import type { Span, SpanPlace, TraceParent } from '@spillway/history';

/** A span for each actor of a run that is at work on this worker, nested as the actors are. */
export class RunSpans {
  /** Whether the journal has taken this worker's claim. If it never does, nothing ran, and no span is ended. */
  isClaimed = false;
  private readonly open = new Map<string, Span>();

  constructor(
    private readonly run: Omit<SpanPlace, 'path'>,
    private readonly caller: TraceParent | undefined,
  ) {}

  start(path: string, kind: ActorKind): void {
    const parent = this.at(parentPath(path)) ?? this.caller;
    this.open.set(path, startSpan(`${kind} ${pathPattern(path)}`, parent, { ...this.run, path, kind }));
  }

  at(path: string): TraceParent | undefined {
    return this.open.get(path)?.asParent;
  }

  end(path: string, state: string, failure?: Failure): void {
    this.open.get(path)?.end(state, failure);
    this.open.delete(path);
  }

  /** The run goes on elsewhere, in new spans under the same caller. */
  handOver(): void {
    if (!this.isClaimed) this.open.clear();
    for (const path of [...this.open.keys()].reverse()) this.end(path, 'handedOver');
  }
}

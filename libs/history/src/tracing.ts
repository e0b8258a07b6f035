import { createRequire } from 'node:module';
import type * as Otel from '@opentelemetry/api';
import type { Failure } from '@spillway/base';

/** Where every copy of the API's first major version registers its provider. Looking there saves loading the library. */
const registration = Symbol.for('opentelemetry.js.api.1');

let loaded: typeof Otel | undefined;

/** A span's identity, as journals and messages carry it to whichever worker makes its children. */
export type TraceParent = readonly [traceId: string, spanId: string, flags: number, state?: string];

export interface Span {
  readonly asParent: TraceParent;
  /** Calls `work` with this as the active span. */
  within(work: () => void): void;
  /** For a span that began before its run had an id. */
  identify(runId: string): void;
  /** Only the first call counts. A failure is told by its kind and code only, since its message may quote data. */
  end(state: string, failure?: Pick<Failure, 'kind' | 'code'>): void;
}

export interface SpanPlace {
  readonly runId?: string;
  readonly path: string;
  readonly kind?: string;
  readonly revision?: number;
  readonly attempt?: number;
  readonly worker?: string;
}

/** Whether the program has registered an OpenTelemetry tracer provider. */
export function isTracing(): boolean {
  return (globalThis as { [registration]?: { trace?: unknown } })[registration]?.trace !== undefined;
}

function contextOf(api: typeof Otel, parent: TraceParent | 'active' | undefined): Otel.Context {
  if (parent === 'active') return api.context.active();
  if (!parent) return api.ROOT_CONTEXT;
  const [traceId, spanId, traceFlags, state] = parent;
  const traceState = state ? api.createTraceState(state) : undefined;
  return api.trace.setSpanContext(api.ROOT_CONTEXT, { traceId, spanId, traceFlags, traceState });
}

/** For when `isTracing()`. Only a caller's span has the `active` one as its parent: a worker serves many traces at once. */
export function startSpan(name: string, parent: TraceParent | 'active' | undefined, place: SpanPlace): Span {
  const api = (loaded ??= createRequire(import.meta.url)('@opentelemetry/api') as typeof Otel);
  const outer = contextOf(api, parent);
  const attributes = {
    'spillway.run_id': place.runId,
    'spillway.path': place.path,
    'spillway.kind': place.kind,
    'spillway.revision': place.revision,
    'spillway.attempt': place.attempt,
    'spillway.worker': place.worker,
  };
  const span = api.trace.getTracer('spillway').startSpan(name, { attributes }, outer);
  const { traceId, spanId, traceFlags, traceState } = span.spanContext();
  return {
    asParent: [traceId, spanId, traceFlags, traceState?.serialize()],
    within: (work) => api.context.with(api.trace.setSpan(outer, span), work),
    identify: (runId) => void span.setAttribute('spillway.run_id', runId),
    end(state, failure) {
      if (!span.isRecording()) return;
      span.setAttributes({ 'spillway.state': state, 'error.type': failure?.kind, 'spillway.code': failure?.code });
      if (state === 'failed') span.setStatus({ code: api.SpanStatusCode.ERROR });
      span.end();
    },
  };
}

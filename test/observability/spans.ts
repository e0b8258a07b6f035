import { context, propagation, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { afterEach, beforeEach } from 'vitest';

/** Registers the real SDK for each test, and collects the spans that end. */
export function useSpans() {
  const exporter = new InMemorySpanExporter();
  beforeEach(() => {
    exporter.reset();
    new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  });
  afterEach(() => [trace, context, propagation].forEach((api) => api.disable()));
  const all = () => exporter.getFinishedSpans();
  const lineage = (id: string | undefined): string[] => {
    const span = all().find((one) => one.spanContext().spanId === id);
    return span ? [...lineage(span.parentSpanContext?.spanId), span.name] : [];
  };
  const named = (name: string) => all().filter((span) => span.name === name);
  return {
    all,
    named,
    /** For each span of that name, the names from the root of its trace down to it. */
    lineages: (name: string) => named(name).map((span) => lineage(span.spanContext().spanId).join(' > ')),
    traces: () => new Set(all().map((span) => span.spanContext().traceId)).size,
  };
}

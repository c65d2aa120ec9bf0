import {
  type Attributes,
  type Context,
  context,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  type SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';

// A turn's trace context travels in its payloads, as a W3C traceparent. Without an OpenTelemetry SDK there is none.

export const tracer = () => trace.getTracer('steadyhand');

export function traceparentOf(span: Span): string | undefined {
  const ids = span.spanContext();
  return isSpanContextValid(ids) ? `00-${ids.traceId}-${ids.spanId}-0${ids.traceFlags & 1}` : undefined;
}

export function contextOf(traceparent: string | undefined): Context {
  const [, traceId, spanId, flags] = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/.exec(traceparent ?? '') ?? [];
  if (!traceId || !spanId || !flags) return context.active();
  return trace.setSpanContext(ROOT_CONTEXT, {
    traceId,
    spanId,
    traceFlags: Number.parseInt(flags, 16),
    isRemote: true,
  });
}

export function markFailed(span: Span, type: string): void {
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR });
}

export interface SpanOptions {
  attributes: Attributes;
  traceparent?: string;
  kind?: SpanKind;
}

/** Runs `work` in a span. Of an error only the type is recorded, as its message may hold content. */
export function inSpan<T>(name: string, options: SpanOptions, work: (span: Span) => Promise<T>): Promise<T> {
  const { traceparent, ...rest } = options;
  return tracer().startActiveSpan(name, rest, contextOf(traceparent), async (span) => {
    try {
      return await work(span);
    } catch (error) {
      const { code, type, name: errorName } = error as { code?: unknown; type?: unknown; name?: unknown };
      markFailed(span, String(code ?? type ?? errorName));
      throw error;
    } finally {
      span.end();
    }
  });
}

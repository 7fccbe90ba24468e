// Package zklockotel reports a [zklock.Client]'s locks to OpenTelemetry.
//
// Each call to lock gives a span zklock.wait, and each grant a span zklock.hold. Both are children
// of the caller's span, and work done with the hold's context is a child of zklock.hold.
//
// The metrics are zklock.wait.duration, zklock.hold.duration, zklock.waiters, zklock.holders,
// zklock.losses, zklock.revocations and zklock.reconnects. Lock paths are unbounded, so they are
// attributes of spans and never of metrics. To tell locks apart in metrics, use [zklock.WithName].
package zklockotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/zklock/zklock"
)

// ScopeName is the instrumentation scope of the spans and metrics.
const ScopeName = "github.com/zklock/zklock/zklockotel"

// An Option configures [NewObserver].
type Option func(*config)

type config struct {
	tracers trace.TracerProvider
	meters  metric.MeterProvider
}

// WithTracerProvider sends the spans to provider. The default, and the meaning of nil, is the global provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return func(c *config) { c.tracers = provider }
}

// WithMeterProvider sends the metrics to provider. The default, and the meaning of nil, is the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.meters = provider }
}

// NewObserver returns an observer for [zklock.WithObserver]. Several clients may share it.
// It fails only if the meter provider refuses an instrument.
func NewObserver(opts ...Option) (zklock.Observer, error) {
	var c config
	for _, opt := range opts {
		opt(&c)
	}
	if c.tracers == nil {
		c.tracers = otel.GetTracerProvider()
	}
	if c.meters == nil {
		c.meters = otel.GetMeterProvider()
	}
	metrics, err := newInstruments(c.meters.Meter(ScopeName))
	if err != nil {
		return zklock.Observer{}, err
	}
	o := &observer{tracer: c.tracers.Tracer(ScopeName), instruments: metrics}
	return zklock.Observer{
		Waiting:    o.waiting,
		GaveUp:     o.endWait,
		Granted:    o.granted,
		Lost:       o.lost,
		Revoked:    o.revoked,
		Released:   o.released,
		Connection: o.connection,
	}, nil
}

type observer struct {
	instruments
	tracer trace.Tracer
}

// spanKey carries an observer's span from one hook to the next. The context's current span will
// not do, since another observer of the same client may replace it.
type spanKey struct{ owner *observer }

func (o *observer) span(ctx context.Context) trace.Span {
	if span, ok := ctx.Value(spanKey{o}).(trace.Span); ok {
		return span
	}
	return noop.Span{}
}

func (o *observer) waiting(ctx context.Context, lock zklock.LockInfo) context.Context {
	o.waiters.Add(ctx, 1, metricAttributes(lock, nil))
	// The wait does not become the current span, so that the hold is its sibling and not its child.
	_, span := o.tracer.Start(ctx, "zklock.wait", spanAttributes(lock))
	return context.WithValue(ctx, spanKey{o}, span)
}

func (o *observer) endWait(ctx context.Context, lock zklock.LockInfo, waited time.Duration, err error) {
	span := o.span(ctx)
	o.waiters.Add(ctx, -1, metricAttributes(lock, nil))
	o.waitDuration.Record(trace.ContextWithSpan(ctx, span), waited.Seconds(), metricAttributes(lock, err))
	if lock.Try && errors.Is(err, zklock.ErrLocked) {
		span.SetAttributes(errorType(err)) // "Taken" is an answer to TryLock, not a failure.
	} else {
		markFailure(span, err)
	}
	span.End()
}

func (o *observer) granted(ctx context.Context, lock zklock.LockInfo, waited time.Duration, token int64) context.Context {
	o.endWait(ctx, lock, waited, nil)
	o.holders.Add(ctx, 1, metricAttributes(lock, nil))
	ctx, span := o.tracer.Start(ctx, "zklock.hold", spanAttributes(lock), trace.WithAttributes(tokenAttribute(token)))
	return context.WithValue(ctx, spanKey{o}, span)
}

// lost leaves the span's status to released, which may already have ended the span.
func (o *observer) lost(ctx context.Context, lock zklock.LockInfo, err error) {
	o.span(ctx).AddEvent("zklock.lost")
	o.losses.Add(ctx, 1, metricAttributes(lock, err))
}

func (o *observer) revoked(ctx context.Context, lock zklock.LockInfo) {
	o.span(ctx).AddEvent("zklock.revoked")
	o.revocations.Add(ctx, 1, metricAttributes(lock, nil))
}

func (o *observer) released(ctx context.Context, lock zklock.LockInfo, held time.Duration, err error) {
	o.holders.Add(ctx, -1, metricAttributes(lock, nil))
	o.holdDuration.Record(ctx, held.Seconds(), metricAttributes(lock, err))
	span := o.span(ctx)
	markFailure(span, err)
	span.End()
}

func (o *observer) connection(event zklock.ConnectionEvent) {
	if event.State == zklock.StateReconnected {
		o.reconnects.Add(context.Background(), 1)
	}
}

func markFailure(span trace.Span, err error) {
	if err != nil {
		span.SetAttributes(errorType(err))
		span.SetStatus(codes.Error, err.Error())
	}
}

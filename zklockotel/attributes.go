package zklockotel

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/zklock/zklock"
)

// maxSpanPaths keeps the spans of a large All within what collectors accept.
const maxSpanPaths = 16

func lockAttributes(lock zklock.LockInfo) []attribute.KeyValue {
	attrs := []attribute.KeyValue{
		attribute.String("zklock.kind", string(lock.Kind)),
		attribute.String("zklock.mode", lock.Mode.String()),
		attribute.Bool("zklock.try", lock.Try),
	}
	if lock.Name != "" {
		attrs = append(attrs, attribute.String("zklock.name", exportable(lock.Name)))
	}
	return attrs
}

func metricAttributes(lock zklock.LockInfo, err error) metric.MeasurementOption {
	attrs := lockAttributes(lock)
	if err != nil {
		attrs = append(attrs, errorType(err))
	}
	return metric.WithAttributeSet(attribute.NewSet(attrs...))
}

func spanAttributes(lock zklock.LockInfo) trace.SpanStartOption {
	paths := make([]string, min(len(lock.Paths), maxSpanPaths))
	for i := range paths {
		paths[i] = exportable(lock.Paths[i])
	}
	return trace.WithAttributes(append(lockAttributes(lock),
		attribute.StringSlice("zklock.paths", paths),
		attribute.Int("zklock.path.count", len(lock.Paths)),
	)...)
}

// exportable cuts and mends a path or a name. A call that is about to be refused may have any bytes
// there, and OTLP carries only UTF-8.
func exportable(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), zklock.MaxPathBytes)], "\uFFFD")
}

// tokenAttribute is text because tokens pass 2^53, where viewers written in JavaScript round numbers.
func tokenAttribute(token int64) attribute.KeyValue {
	return attribute.String("zklock.token", strconv.FormatInt(token, 10))
}

// errorTypes is in order of precedence: an error may match several, and the first says most about its cause.
var errorTypes = []struct {
	err  error
	name string
}{
	{zklock.ErrClosed, "closed"},
	{zklock.ErrLost, "lost"},
	{zklock.ErrUnavailable, "unavailable"},
	{zklock.ErrLocked, "locked"},
	{zklock.ErrDeadlock, "deadlock"},
	{zklock.ErrInvalidPath, "invalid_path"},
	{zklock.ErrPermission, "permission"},
	{zklock.ErrLimitMismatch, "limit_mismatch"},
	{zklock.ErrInvalidLimit, "invalid_limit"},
	{zklock.ErrIncompatible, "incompatible"},
	{zklock.ErrTooLarge, "too_large"},
	{context.DeadlineExceeded, "timeout"},
	{context.Canceled, "canceled"},
}

// errorType gives OpenTelemetry's error.type, from a fixed set of values.
func errorType(err error) attribute.KeyValue {
	const key = attribute.Key("error.type")
	for _, known := range errorTypes {
		if errors.Is(err, known.err) {
			return key.String(known.name)
		}
	}
	return key.String("_OTHER")
}

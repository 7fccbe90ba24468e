package zklockotel_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockfake"
	"github.com/zklock/zklock/zklockotel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const mutexLabels = "zklock.kind=mutex,zklock.mode=exclusive,zklock.try=false"

// telemetry is an observer and what it has exported.
type telemetry struct {
	t        *testing.T
	observer zklock.Observer
	tracers  *sdktrace.TracerProvider
	exporter *tracetest.InMemoryExporter
	reader   *sdkmetric.ManualReader
}

func newTelemetry(t *testing.T) *telemetry {
	t.Helper()
	tel := &telemetry{t: t, exporter: tracetest.NewInMemoryExporter(), reader: sdkmetric.NewManualReader()}
	tel.tracers = sdktrace.NewTracerProvider(sdktrace.WithSyncer(tel.exporter))
	var err error
	tel.observer, err = zklockotel.NewObserver(zklockotel.WithTracerProvider(tel.tracers),
		zklockotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader))))
	require.NoError(t, err)
	return tel
}

// observe runs test on a fake clock, with a client that reports to tel.
func observe(t *testing.T, test func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tel, fake := newTelemetry(t), zklockfake.New(t)
		test(t, tel, fake, fake.Client(zklock.WithObserver(tel.observer)))
	})
}

// spans returns the ended spans with the given name, of which there must be count.
func (tel *telemetry) spans(name string, count int) (found tracetest.SpanStubs) {
	tel.t.Helper()
	for _, span := range tel.exporter.GetSpans() {
		if span.Name == name {
			found = append(found, span)
		}
	}
	require.Len(tel.t, found, count, name)
	return found
}

// metric returns the value of each series of a metric, by its attributes. A histogram's value is its sum.
func (tel *telemetry) metric(name string) map[string]float64 {
	tel.t.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(tel.t, tel.reader.Collect(context.Background(), &collected))
	series := map[string]float64{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name != name {
				continue
			}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				for _, point := range data.DataPoints {
					series[point.Attributes.Encoded(attribute.DefaultEncoder())] = float64(point.Value)
				}
			case metricdata.Histogram[float64]:
				assert.Equal(tel.t, "s", m.Unit)
				for _, point := range data.DataPoints {
					series[point.Attributes.Encoded(attribute.DefaultEncoder())] = point.Sum
				}
			}
		}
	}
	return series
}

// assertOnly checks that a metric has one series, with these labels and about this value.
func (tel *telemetry) assertOnly(name, labels string, value float64) {
	tel.t.Helper()
	series := tel.metric(name)
	require.Contains(tel.t, series, labels, name)
	assert.Len(tel.t, series, 1, name)
	assert.InDelta(tel.t, value, series[labels], 0.1, name)
}

func lock(ctx context.Context, t *testing.T, l zklock.Locker) *zklock.Hold {
	t.Helper()
	held, err := l.Lock(ctx)
	require.NoError(t, err)
	return held
}

func TestWaitAndHold(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client) {
		rival := lock(t.Context(), t, fake.Client().Mutex("/a"))
		ctx, request := tel.tracers.Tracer("test").Start(t.Context(), "request")
		defer request.End()

		var token int64
		var current trace.SpanContext
		done := make(chan error)
		go func() {
			done <- zklock.Do(ctx, client.Mutex("/a"), func(ctx context.Context, granted int64) error {
				token, current = granted, trace.SpanContextFromContext(ctx)
				time.Sleep(3 * time.Second)
				return nil
			})
		}()
		time.Sleep(2 * time.Second)
		tel.assertOnly("zklock.waiters", mutexLabels, 1)
		require.NoError(t, rival.Unlock())
		require.NoError(t, <-done)

		tel.assertOnly("zklock.waiters", mutexLabels, 0)
		tel.assertOnly("zklock.wait.duration", mutexLabels, 2)
		tel.assertOnly("zklock.hold.duration", mutexLabels, 3)
		assert.Empty(t, tel.metric("zklock.losses"))
		assert.Empty(t, tel.metric("zklock.revocations"))
		assert.Empty(t, tel.metric("zklock.reconnects"))

		wait, hold := tel.spans("zklock.wait", 1)[0], tel.spans("zklock.hold", 1)[0]
		for _, span := range []tracetest.SpanStub{wait, hold} {
			assert.Equal(t, request.SpanContext(), span.Parent)
			assert.Equal(t, codes.Unset, span.Status.Code)
			assert.Contains(t, span.Attributes, attribute.StringSlice("zklock.paths", []string{"/a"}))
		}
		assert.Contains(t, hold.Attributes, attribute.String("zklock.token", strconv.FormatInt(token, 10)))
		assert.Equal(t, hold.SpanContext, current)
		assert.True(t, request.IsRecording(), "the caller's span is left open")
	})
}

func TestGivingUp(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client) {
		rival := lock(t.Context(), t, fake.Client().Mutex("/a"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := client.Mutex("/a").Lock(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		tel.assertOnly("zklock.wait.duration", "error.type=timeout,"+mutexLabels, 1)
		tel.assertOnly("zklock.waiters", mutexLabels, 0)

		_, err = client.Mutex("/a").TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, rival.Unlock())

		waits := tel.spans("zklock.wait", 2)
		assert.Equal(t, codes.Error, waits[0].Status.Code)
		assert.Equal(t, codes.Unset, waits[1].Status.Code, "a refused TryLock is no failure")
		assert.Contains(t, waits[1].Attributes, attribute.String("error.type", "locked"))
		tel.spans("zklock.hold", 0)
	})
}

func TestLoss(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client) {
		held := lock(t.Context(), t, client.Mutex("/a"))
		fake.Lose("/a")
		<-held.Context().Done()
		synctest.Wait()
		tel.assertOnly("zklock.losses", "error.type=lost,"+mutexLabels, 1)

		require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
		hold := tel.spans("zklock.hold", 1)[0]
		assert.Equal(t, codes.Error, hold.Status.Code)
		require.Len(t, hold.Events, 1)
		assert.Equal(t, "zklock.lost", hold.Events[0].Name)
		assert.Contains(t, tel.metric("zklock.hold.duration"), "error.type=lost,"+mutexLabels)
	})
}

func TestHoldersAreCountedUntilUnlock(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client) {
		kept, lost := lock(t.Context(), t, client.Mutex("/a")), lock(t.Context(), t, client.Mutex("/b"))
		_, err := client.Mutex("/a").TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		fake.Lose("/b")
		tel.assertOnly("zklock.holders", mutexLabels, 2)

		require.ErrorIs(t, lost.Unlock(), zklock.ErrLost)
		require.ErrorIs(t, lost.Unlock(), zklock.ErrUnlocked)
		tel.assertOnly("zklock.holders", mutexLabels, 1)
		require.NoError(t, kept.Unlock())
		tel.assertOnly("zklock.holders", mutexLabels, 0)
	})
}

func TestRevocation(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client) {
		held := lock(t.Context(), t, client.Mutex("/a"))
		require.NoError(t, fake.Client().Revoke(t.Context(), "/a"))
		<-held.Revoked()
		synctest.Wait()
		tel.assertOnly("zklock.revocations", mutexLabels, 1)

		require.NoError(t, held.Unlock())
		hold := tel.spans("zklock.hold", 1)[0]
		assert.Equal(t, codes.Unset, hold.Status.Code, "a revocation is no failure")
		require.Len(t, hold.Events, 1)
		assert.Equal(t, "zklock.revoked", hold.Events[0].Name)
		assert.Empty(t, tel.metric("zklock.losses"))
	})
}

func TestNameGathersPathsIntoOneSeries(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, _ *zklockfake.Fake, client *zklock.Client) {
		first := lock(t.Context(), t, client.Mutex("/stock/1", zklock.WithName("stock")))
		defer lock(t.Context(), t, client.Mutex("/stock/2", zklock.WithName("stock"))).Unlock()
		defer lock(t.Context(), t, client.Election("/leader", zklock.WithName("scheduler"))).Unlock()
		defer lock(t.Context(), t, client.Mutex("/other")).Unlock()

		const stockLabels = "zklock.kind=mutex,zklock.mode=exclusive,zklock.name=stock,zklock.try=false"
		assert.Equal(t, map[string]float64{
			stockLabels: 2,
			mutexLabels: 1,
			"zklock.kind=election,zklock.mode=exclusive,zklock.name=scheduler,zklock.try=false": 1,
		}, tel.metric("zklock.holders"))

		require.NoError(t, first.Unlock())
		tel.assertOnly("zklock.hold.duration", stockLabels, 0)
		assert.Contains(t, tel.metric("zklock.wait.duration"), stockLabels)
		assert.Contains(t, tel.spans("zklock.hold", 1)[0].Attributes, attribute.String("zklock.name", "stock"))
	})
}

func TestLossReportedAfterRelease(t *testing.T) {
	tel := newTelemetry(t)
	info := zklock.LockInfo{Kind: zklock.KindMutex, Mode: zklock.ModeExclusive, Paths: []string{"/a"}}
	ctx := tel.observer.Granted(tel.observer.Waiting(t.Context(), info), info, 0, 1)
	tel.observer.Released(ctx, info, 0, zklock.ErrLost)
	tel.observer.Lost(ctx, info, zklock.ErrLost)

	assert.Equal(t, codes.Error, tel.spans("zklock.hold", 1)[0].Status.Code)
	tel.assertOnly("zklock.losses", "error.type=lost,"+mutexLabels, 1)
}

func TestReconnect(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, fake *zklockfake.Fake, client *zklock.Client) {
		fake.SetReachable(false)
		time.Sleep(time.Second)
		fake.SetReachable(true)
		require.NoError(t, lock(t.Context(), t, client.Mutex("/a")).Unlock())
		synctest.Wait()
		tel.assertOnly("zklock.reconnects", "", 1)
	})
}

func TestNestedHoldsHaveTheirOwnSpans(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, _ *zklockfake.Fake, client *zklock.Client) {
		mutex := client.ReentrantMutex("/a")
		outer := lock(t.Context(), t, mutex)
		require.NoError(t, lock(outer.Context(), t, mutex).Unlock())
		inner := tel.spans("zklock.hold", 1)[0]
		require.NoError(t, outer.Unlock())
		assert.Equal(t, tel.spans("zklock.hold", 2)[1].SpanContext, inner.Parent)
	})
}

func TestTwoObserversEachEndTheirOwnSpans(t *testing.T) {
	observe(t, func(t *testing.T, first *telemetry, fake *zklockfake.Fake, _ *zklock.Client) {
		second := newTelemetry(t)
		client := fake.Client(zklock.WithObserver(first.observer), zklock.WithObserver(second.observer))
		require.NoError(t, lock(t.Context(), t, client.Mutex("/a")).Unlock())
		for _, tel := range []*telemetry{first, second} {
			tel.spans("zklock.wait", 1)
			tel.spans("zklock.hold", 1)
		}
	})
}

func TestSpanListsOnlyTheFirstPaths(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, _ *zklockfake.Fake, client *zklock.Client) {
		var paths []string
		for i := range 20 {
			paths = append(paths, fmt.Sprintf("/%02d", i))
		}
		require.NoError(t, lock(t.Context(), t, client.All(paths)).Unlock())
		assert.Subset(t, tel.spans("zklock.hold", 1)[0].Attributes, []attribute.KeyValue{
			attribute.String("zklock.kind", "all"),
			attribute.StringSlice("zklock.paths", paths[:16]),
			attribute.Int("zklock.path.count", 20),
		})
	})
}

func TestRefusedPathsCanBeExported(t *testing.T) {
	observe(t, func(t *testing.T, tel *telemetry, _ *zklockfake.Fake, client *zklock.Client) {
		long := "/" + strings.Repeat("x", 2<<20)
		for i, c := range []struct{ path, shown string }{{"/a\xff", "/a\uFFFD"}, {long, long[:zklock.MaxPathBytes]}} {
			_, err := client.Mutex(c.path).Lock(t.Context())
			require.Error(t, err)
			span := tel.spans("zklock.wait", i+1)[i]
			assert.Contains(t, span.Attributes, attribute.StringSlice("zklock.paths", []string{c.shown}))
			assert.True(t, utf8.ValidString(span.Status.Description))
			assert.Less(t, len(span.Status.Description), 2*zklock.MaxPathBytes)
		}
	})
}

func TestErrorTypeNamesTheCause(t *testing.T) {
	for want, err := range map[string]error{
		"unavailable":   errors.Join(context.DeadlineExceeded, zklock.ErrUnavailable),
		"closed":        errors.Join(zklock.ErrLost, zklock.ErrClosed),
		"permission":    fmt.Errorf("/a: %w", zklock.ErrPermission),
		"incompatible":  zklock.ErrIncompatible,
		"invalid_limit": zklock.ErrInvalidLimit,
		"canceled":      context.Canceled,
		"_OTHER":        errors.New("text that must not become a label"),
	} {
		tel := newTelemetry(t)
		info := zklock.LockInfo{Kind: zklock.KindMutex, Mode: zklock.ModeExclusive}
		tel.observer.GaveUp(tel.observer.Waiting(t.Context(), info), info, time.Second, err)
		tel.assertOnly("zklock.wait.duration", "error.type="+want+","+mutexLabels, 1)
	}
}

func TestGlobalProvidersAreTheDefault(t *testing.T) {
	tel := newTelemetry(t)
	tel.reader = sdkmetric.NewManualReader()
	otel.SetTracerProvider(tel.tracers)
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(tel.reader)))
	observer, err := zklockotel.NewObserver()
	require.NoError(t, err)

	client := zklockfake.New(t).Client(zklock.WithObserver(observer))
	require.NoError(t, lock(t.Context(), t, client.Mutex("/a")).Unlock())
	tel.spans("zklock.hold", 1)
	tel.assertOnly("zklock.waiters", mutexLabels, 0)
}

var errRefused = errors.New("refused")

type refusingProvider struct{ noop.MeterProvider }

func (refusingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return refusingMeter{} }

type refusingMeter struct{ noop.Meter }

func (refusingMeter) Int64Counter(string, ...metric.Int64CounterOption) (metric.Int64Counter, error) {
	return nil, errRefused
}

func TestRefusedInstrument(t *testing.T) {
	_, err := zklockotel.NewObserver(zklockotel.WithMeterProvider(refusingProvider{}))
	require.ErrorIs(t, err, errRefused)
}

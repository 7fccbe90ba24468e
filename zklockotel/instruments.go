package zklockotel

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/metric"
)

type instruments struct {
	waitDuration, holdDuration      metric.Float64Histogram
	waiters, holders                metric.Int64UpDownCounter
	losses, revocations, reconnects metric.Int64Counter
}

func newInstruments(meter metric.Meter) (instruments, error) {
	// The SDK's default buckets suit milliseconds. These reach from a hand-over in memory to a long job.
	buckets := metric.WithExplicitBucketBoundaries(
		0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

	var in instruments
	var errs [7]error
	in.waitDuration, errs[0] = meter.Float64Histogram("zklock.wait.duration", metric.WithUnit("s"), buckets,
		metric.WithDescription("Time from a call to lock until it is granted or gives up."))
	in.holdDuration, errs[1] = meter.Float64Histogram("zklock.hold.duration", metric.WithUnit("s"), buckets,
		metric.WithDescription("Time from a grant until Unlock."))
	in.waiters, errs[2] = meter.Int64UpDownCounter("zklock.waiters", metric.WithUnit("{waiter}"),
		metric.WithDescription("Calls that are waiting for a lock."))
	in.losses, errs[3] = meter.Int64Counter("zklock.losses", metric.WithUnit("{loss}"),
		metric.WithDescription("Holds that ended before Unlock."))
	in.reconnects, errs[4] = meter.Int64Counter("zklock.reconnects", metric.WithUnit("{reconnect}"),
		metric.WithDescription("Connections to ZooKeeper made again after a break."))
	in.holders, errs[5] = meter.Int64UpDownCounter("zklock.holders", metric.WithUnit("{holder}"),
		metric.WithDescription("Holds that have been granted and not yet unlocked."))
	in.revocations, errs[6] = meter.Int64Counter("zklock.revocations", metric.WithUnit("{revocation}"),
		metric.WithDescription("Holds that were asked to let go."))
	if err := errors.Join(errs[:]...); err != nil {
		return instruments{}, fmt.Errorf("zklockotel: create instruments: %w", err)
	}
	return in, nil
}

package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/stock/shop"
	"github.com/zklock/zklock/zklockotel"
)

// shutdownGrace is how long an order in flight may take at shutdown, beyond its wait for locks.
const shutdownGrace = 10 * time.Second

// serve runs the service until ctx ends and the requests in flight are answered.
func serve(ctx context.Context, c config) error {
	store, err := shop.Open(ctx, c.db)
	if err != nil {
		return err
	}
	defer store.DB.Close()
	for _, sku := range []string{"sku-1", "sku-2", "sku-3"} {
		if err := store.Add(ctx, sku, c.stock); err != nil {
			return err
		}
	}

	observer, metrics, err := newMetrics()
	if err != nil {
		return err
	}
	client, err := zklock.Connect(ctx, c.servers, zklock.WithObserver(observer), zklock.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer client.Close()

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.listen)
	if err != nil {
		return err
	}
	api := api{buyer: shop.Buyer{Locks: client, Store: store, MaxWait: c.wait}, store: store, metrics: metrics}
	server := &http.Server{Handler: api.routes(), ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	slog.Info("listening", "url", "http://"+listener.Addr().String())

	select {
	case err := <-stopped:
		return err
	case <-ctx.Done():
	}
	slog.Info("shutting down")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.wait+shutdownGrace)
	defer cancel()
	// HTTP first: the client's Shutdown would fail the orders that are still waiting for a lock.
	return errors.Join(server.Shutdown(grace), client.Shutdown(grace))
}

// newMetrics returns an observer for the client, and a handler that shows Prometheus what it saw.
func newMetrics() (zklock.Observer, http.Handler, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry))
	if err != nil {
		return zklock.Observer{}, nil, err
	}
	observer, err := zklockotel.NewObserver(zklockotel.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(exporter))))
	return observer, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), err
}

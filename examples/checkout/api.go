package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/zklock/zklock/examples/stock/shop"
)

const (
	maxBodyBytes = 16 << 10
	maxKeyBytes  = 255
	probeTimeout = 900 * time.Millisecond // within the second that Kubernetes gives a probe by default
)

type api struct {
	buyer   shop.Buyer
	store   shop.Store
	metrics http.Handler
}

func (a api) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /orders", endpoint(a.placeOrder))
	mux.Handle("GET /stock/{sku}", endpoint(a.stock))
	mux.Handle("GET /readyz", endpoint(a.ready))
	mux.Handle("GET /metrics", a.metrics)
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

func (a api) placeOrder(r *http.Request) (any, error) {
	order, err := readOrder(r)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", shop.ErrInvalidOrder, err)
	}
	return map[string]any{"order": order.Key, "items": order.Items}, a.buyer.Buy(r.Context(), order)
}

func (a api) stock(r *http.Request) (any, error) {
	left, err := a.store.Left(r.Context(), r.PathValue("sku"))
	return map[string]int{"left": left}, err
}

// ready suits a readiness probe, not a liveness probe: a restart does not bring ZooKeeper back.
func (a api) ready(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	return map[string]bool{"ready": true}, a.buyer.Locks.Ping(ctx)
}

func readOrder(r *http.Request) (shop.Order, error) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" || len(key) > maxKeyBytes {
		return shop.Order{}, fmt.Errorf("the Idempotency-Key header must have 1 to %d bytes", maxKeyBytes)
	}
	var body struct {
		Items map[string]int `json:"items"`
	}
	in := json.NewDecoder(r.Body)
	in.DisallowUnknownFields()
	if err := in.Decode(&body); err != nil {
		return shop.Order{}, fmt.Errorf(`the body must look like {"items":{"sku-1":2}}: %w`, err)
	}
	if _, err := in.Token(); !errors.Is(err, io.EOF) {
		return shop.Order{}, errors.New("the body goes on after the order")
	}
	return shop.Order{Key: key, Items: body.Items}, nil
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/stock/shop"
)

// An endpoint answers with its value in JSON, or with the problem that its error stands for.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	body, err := e(r)
	if r.Context().Err() != nil {
		return // The customer has gone.
	}
	if err != nil {
		p := classify(err)
		status, body = p.status, p
		if status >= http.StatusInternalServerError {
			slog.Error("request failed", "route", r.Pattern, "code", p.Code, "err", err)
		}
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(body); err != nil {
		slog.Warn("response not delivered", "route", r.Pattern, "err", err)
	}
}

type problem struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

// classify passes on an error's text only when it is about the customer's own order.
// The library's errors name servers and paths, and are for the log.
func classify(err error) problem {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	_, bodyTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case bodyTooLarge, is(zklock.ErrTooLarge):
		return problem{http.StatusRequestEntityTooLarge, "too_large", "the order is too large"}
	case is(shop.ErrInvalidOrder):
		return problem{http.StatusBadRequest, "invalid", err.Error()}
	case is(zklock.ErrLost, shop.ErrStale, shop.ErrConflict, context.Canceled): // A revocation cancels the context.
		return problem{http.StatusInternalServerError, "lock_lost", "the lock was lost; repeat the order with the same key"}
	case is(zklock.ErrUnavailable, zklock.ErrClosed, context.DeadlineExceeded):
		return problem{http.StatusServiceUnavailable, "unavailable", "the lock service is out of reach"}
	case is(zklock.ErrLocked):
		return problem{http.StatusTooManyRequests, "busy", "too many others are buying this product"}
	case is(shop.ErrUnknownSKU):
		return problem{http.StatusNotFound, "unknown_product", err.Error()}
	case is(shop.ErrSoldOut):
		return problem{http.StatusConflict, "sold_out", err.Error()}
	case is(shop.ErrKeyReused):
		return problem{http.StatusUnprocessableEntity, "key_reused", err.Error()}
	}
	return problem{http.StatusInternalServerError, "internal", "internal error"}
}

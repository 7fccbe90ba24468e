package zkconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

var (
	errNoAnswer      = errors.New("timeout: no answer")
	errNoCredentials = errors.New("timeout: still waiting for SASL credentials (is the Kerberos KDC silent?)")
)

// reasons has why each target has last failed.
type reasons struct {
	servers []string
	// starting counts the attempts that wait for SASL credentials.
	starting atomic.Int32

	mu    sync.Mutex
	known map[target]error
}

// expect gives to a reason in case the caller stops waiting, unless it has a real one.
func (r *reasons) expect(to target, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.known[to]; last == nil || errors.Is(last, errNoCredentials) {
		r.setLocked(to, err)
	}
}

// set records err, or with nil forgets to.
func (r *reasons) set(to target, err error) {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		// Reworded, so that it does not pass for the caller's own deadline.
		err = fmt.Errorf("%w (%s)", errNoAnswer, err.Error())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.setLocked(to, err)
}

func (r *reasons) setLocked(to target, err error) {
	if r.known == nil {
		r.known = map[target]error{}
	}
	if r.known[to] = err; err == nil {
		delete(r.known, to)
	}
}

// explain returns why each server has failed, and whether every one of them
// showed a certificate that we refuse, which trying again will not mend.
func (r *reasons) explain() (untrusted bool, reasons error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []error
	for _, server := range r.servers {
		before := len(all)
		for to, err := range r.known {
			if to.server == server {
				all = append(all, fmt.Errorf("%s: %w", to, err))
			}
		}
		if len(all) == before {
			all = append(all, fmt.Errorf("%s: not tried yet", server))
		}
	}
	untrusted = !slices.ContainsFunc(all, func(err error) bool {
		_, refused := errors.AsType[*tls.CertificateVerificationError](err)
		return !refused
	})
	// An earlier failure of the same server must not hide what we wait for now.
	if r.starting.Load() > 0 && !errors.Is(errors.Join(all...), errNoCredentials) {
		all = append(all, errNoCredentials)
	}
	return untrusted, errors.Join(all...)
}

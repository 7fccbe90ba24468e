package zklock_test

import (
	"strings"
	"testing"

	"github.com/zklock/zklock"
)

// badPaths has, for each, a pattern for the cause that its error must name.
var badPaths = map[string]string{
	"":               "empty",
	"locks/a":        "relative|start|begin",
	"/locks/a/":      "trailing|ends",
	"/locks//a":      "doubled|empty segment",
	"/locks/../a":    `"\.\."`,
	"/locks/./a":     `"\."`,
	"/locks/a\x00":   `U\+0000`,
	"/locks/a\n":     `U\+000A`,
	"/locks/a\u0085": `U\+0085`,
	"/locks/\ue000":  `U\+E000`,
	"/locks/🔒":       `U\+1F512`,
	"/locks/\xff":    "UTF-8",
}

// refusedUnsent requires that l fails with want before c sends a request.
func (e *env) refusedUnsent(c client, l zklock.Locker, want error) error {
	e.t.Helper()
	// A heartbeat can fall into one attempt, but a request of l's would be in all of them.
	for range 3 {
		before := c.link.requests.Load()
		_ = e.refused(e.ctx, l.TryLock, want)
		err := e.refused(e.ctx, l.Lock, want)
		if c.link.requests.Load() == before {
			return err
		}
	}
	e.FailNow("a request was sent")
	return nil
}

func TestConformanceBadPath(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		for path, cause := range badPaths {
			err := e.refusedUnsent(c, k.locker(c, path), zklock.ErrInvalidPath)
			e.Regexp(cause, err.Error(), "path %q", path)
		}
	})
}

func TestConformanceOversizedInputHarmsNoOtherHold(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		h := e.lock(k.locker(c, e.path))
		huge := strings.Repeat("x", 2<<20)
		for _, l := range []zklock.Locker{
			k.locker(c, e.root+"/"+huge),
			k.locker(c, e.root+"/"+huge[:zklock.MaxPathBytes-len(e.root)]),
			k.locker(c, e.root+strings.Repeat("/x", zklock.MaxPathDepth)),
			k.locker(c, e.root+"/free", zklock.WithOwner(huge)),
			k.locker(c, e.root+"/free", zklock.WithOwner(huge[:zklock.MaxOwnerBytes+1])),
		} {
			err := e.refusedUnsent(c, l, zklock.ErrTooLarge)
			e.Less(len(err.Error()), 1000, "the error must not repeat the input")
		}
		e.busy(k.rival(e.client(), e.path))
		e.NoError(h.Unlock())
	})
}

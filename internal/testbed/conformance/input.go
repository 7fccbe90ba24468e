package conformance

import (
	"strings"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// BadPaths has, for each, a pattern for the cause that its error must name.
var BadPaths = map[string]string{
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

func badPath(e *testbed.Env, k kind) {
	c := e.Client()
	for path, cause := range BadPaths {
		err := e.RefusedUnsent(c, k.New(c, path), zklock.ErrInvalidPath)
		e.Regexp(cause, err.Error(), "path %q", path)
	}
}

func oversizedInputHarmsNoOtherHold(e *testbed.Env, k kind) {
	c := e.Client()
	h := e.Lock(k.New(c, e.Path))
	huge := strings.Repeat("x", 2<<20)
	oversized := func(c *zklock.Client) []zklock.Locker {
		return []zklock.Locker{
			k.New(c, e.Root+"/"+huge),
			k.New(c, e.Root+"/"+huge[:zklock.MaxPathBytes-len(e.Root)]),
			k.New(c, e.Root+strings.Repeat("/x", zklock.MaxPathDepth)),
			k.New(c, e.Root+"/free", zklock.WithOwner(huge)),
			k.New(c, e.Root+"/free", zklock.WithOwner(huge[:zklock.MaxOwnerBytes+1])),
		}
	}
	for _, l := range oversized(c) {
		err := e.Refused(e.Ctx, l.Lock, zklock.ErrTooLarge)
		e.Less(len(err.Error()), 1000, "the error must not repeat the input")
	}
	idle := e.Client() // a holder sends requests of its own
	for _, l := range oversized(idle) {
		_ = e.RefusedUnsent(idle, l, zklock.ErrTooLarge)
	}
	e.Busy(k.Rival(e.Client(), e.Path))
	e.NoError(h.Unlock())
}

package zklock_test

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestPathLeavesOrdinaryKeysAlone(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "/locks", zklock.Path("/locks"))
	assert.Equal(t, "/sku-42", zklock.Path("/", "sku-42"))
	assert.Equal(t, "/locks/sku-42/库存/a.b_c", zklock.Path("/locks", "sku-42", "库存", "a.b_c"))
}

func TestPathGivesEveryKeyALockOfItsOwn(t *testing.T) {
	keys := []string{
		"", " ", ".", "..", "../x", "/", "a", "A", "a/", "a/b", "a%2Fb", "a%252Fb", "%", "%00", "\x00", "\n", "\xff", "\ufffd",
		"🔒", "\ue000", "库存", "lock-0000000001", "lock0000000001", "read-0000000001", "_c_x-lock-0000000001",
		"x__lock__0000000001", "_c_x-__WRIT__0000000001",
	}
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		for _, key := range keys {
			p := zklock.Path(e.Path, key)
			e.Equal(e.Path, path.Dir(p), "key %q must be one segment", key)
			e.Held(c.Mutex(p).TryLock(e.Ctx))
		}
		e.Empty(e.Line(c), "no key may pass for a contender of the directory")
		e.Free(c.Mutex(e.Path))
	})
}

func TestPathKeepsKeysApart(t *testing.T) {
	t.Parallel()
	seen := map[string][]string{}
	for _, keys := range [][]string{{}, {""}, {"", ""}, {"a", "b"}, {"a/b"}, {"a", "", "b"}, {"ab"}, {"a/", "b"}, {"a", "/b"}} {
		p := zklock.Path("/locks", keys...)
		assert.NotContains(t, seen, p, "keys %q", keys)
		assert.Equal(t, 1+len(keys), strings.Count(p, "/"), "keys %q", keys)
		seen[p] = keys
	}
}

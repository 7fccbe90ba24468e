package znode_test

import (
	"flag"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zklock/zklock/internal/znode"
)

func TestMain(m *testing.M) {
	// Defaults, so that every run checks the same cases unless it is told otherwise.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestCheckPathNamesTheCause(t *testing.T) {
	for path, cause := range map[string]string{
		"": "empty", "locks": "relative", "/": "root", "/a/": "trailing slash", "/a//b": "doubled slash",
		"/a/../b": `".."`, "/a/.": `"."`, "/a\x00": "U+0000", "/a\n": "U+000A", "/a\u0085": "U+0085",
		"/a\ue000": "U+E000", "/🔒": "U+1F512", "/a\uffff": "U+FFFF", "/a\xff": "UTF-8", "/zookeeper/x": "reserved",
	} {
		err := znode.CheckPath("", path)
		require.ErrorIs(t, err, znode.ErrInvalidPath, "%q", path)
		require.ErrorContains(t, err, cause, "%q", path)
	}
	for _, path := range []string{"/a", "/a b/...", "/库存/.x", "/zookeepers", "/a/zookeeper"} {
		assert.NoError(t, znode.CheckPath("", path))
	}
}

func TestCheckPathCountsTheChroot(t *testing.T) {
	for _, path := range []string{"/" + strings.Repeat("x", znode.MaxPathBytes-1), strings.Repeat("/x", znode.MaxPathDepth)} {
		require.NoError(t, znode.CheckPath("", path))
		require.ErrorIs(t, znode.CheckPath("/c", path), znode.ErrTooLarge)
	}
}

// Users store these paths, so no release may change a row.
func TestEscapeIsAStableFormat(t *testing.T) {
	for key, segment := range map[string]string{
		"sku-42": "sku-42", "库存": "库存", "a b:c@d.e": "a b:c@d.e", "...": "...", "order-0000000042": "order-0000000042",
		"": "%", ".": "%2E", "..": "%2E%2E", "%": "%25", "a/b": "a%2Fb", "\n": "%0A", "\xff": "%FF",
		"🔒": "%F0%9F%94%92", "lock-0000000001": "lock-000000000%31", "x__READ__0000000007": "x__READ__000000000%37",
	} {
		assert.Equal(t, segment, znode.Escape(key))
	}
}

func anyKey() *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.String(),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
		rapid.StringMatching(`[./%2EF]{0,6}`),
		rapid.StringMatching(`[/%a]?(lock|lock-|__READ__|lease-|write-)[01][0-9]{8}(%3)?[0-9]`),
	)
}

func TestEscapeGivesOneValidSegmentThatDecodesToTheKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := anyKey().Draw(t, "key")
		segment := znode.Escape(key)
		require.NoError(t, znode.CheckPath("", "/dir/"+segment))
		require.NotContains(t, segment, "/")
		_, contender := znode.Parse(segment)
		require.False(t, contender)
		if key != "" { // its lone percent sign is no escape, so no other key can give it
			decoded, err := url.PathUnescape(segment)
			require.NoError(t, err)
			require.Equal(t, key, decoded)
		}
	})
}

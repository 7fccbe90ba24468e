package znode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock/internal/znode"
)

// These are the results of format version 1. Users have stored them, so none may change.
func TestEscapeKeepsItsStoredFormat(t *testing.T) {
	for _, c := range []struct{ key, segment string }{
		{"", "%"},
		{".", "%2E"},
		{"..", "%2E%2E"},
		{"...", "..."},
		{" ", " "},
		{"sku-42", "sku-42"},
		{"\u5e93\u5b58", "\u5e93\u5b58"},
		{"a/b", "a%2Fb"},
		{"50%", "50%25"},
		{"a%2Fb", "a%252Fb"},
		{"\x00", "%00"},
		{"\x1f", "%1F"},
		{"\x7f", "%7F"},
		{"\u009f", "%C2%9F"},
		{"\u00a0", "\u00a0"},
		{"\xff", "%FF"},
		{"\ud7ff", "\ud7ff"},
		{"\ue000", "%EE%80%80"},
		{"\uf8ff", "%EF%A3%BF"},
		{"\uf900", "\uf900"},
		{"\uffef", "\uffef"},
		{"\ufff0", "%EF%BF%B0"},
		{"\U0001f512", "%F0%9F%94%92"},
		{"lock-0000000001", "lock-000000000%31"},
		{"block-0000000001", "block-000000000%31"},
		{"lock0000000001", "lock000000000%31"},
		{"block0000000001", "block0000000001"},
		{"_c_x-__WRIT__0000000001", "_c_x-__WRIT__000000000%31"},
		{"x__READ__0000000001", "x__READ__000000000%31"},
		{"x__lock__0000000001", "x__lock__000000000%31"},
		{"x__rlock__0000000001", "x__rlock__000000000%31"},
		{"lease-0000000001", "lease-000000000%31"},
		{"release-0000000001", "release-0000000001"},
		{"read-0000000001", "read-000000000%31"},
		{"thread-0000000001", "thread-0000000001"},
		{"1read-0000000001", "1read-000000000%31"},
		{"write-0000000001", "write-000000000%31"},
		{"rewrite-0000000001", "rewrite-0000000001"},
		{"\u00earead-0000000001", "\u00earead-0000000001"},
		{"\u00e9read-0000000001", "\u00e9read-000000000%31"},
		{"lock-2147483648", "lock-214748364%38"},
		{"lock-2147483649", "lock-2147483649"},
		{"lock--2147418112", "lock--214741811%32"},
		{"lock--2147418111", "lock--2147418111"},
		{"lock--000000001", "lock--000000001"},
		{"lock-000000001", "lock-000000001"},
		{"lock-00000000001", "lock-00000000001"},
		{"lock-+000000001", "lock-+000000001"},
		{"0000000001", "0000000001"},
		{"latch-0000000001", "latch-0000000001"},
		{"_c_x-latch-0000000001", "_c_x-latch-0000000001"},
	} {
		assert.Equal(t, c.segment, znode.Escape(c.key), "key %q", c.key)
	}
}

package store

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAReadFencesOffEarlierHolders(t *testing.T) {
	dir := t.TempDir()
	open := func() Store {
		s, err := Open(dir, []string{"/a", "/b"})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.Close()) })
		return s
	}
	stale, fresh := open(), open()

	for i, step := range []struct {
		store   Store
		key     string
		request Request
		want    Reply
	}{
		{stale, "/a", Request{Op: Read, Token: 1}, Reply{}},
		{fresh, "/a", Request{Op: Read, Token: 2}, Reply{}},
		{stale, "/a", Request{Op: Write, Token: 1, Value: 7}, Reply{Refused: true}},
		{stale, "/a", Request{Op: Peek, Token: 9}, Reply{}},
		{fresh, "/a", Request{Op: Write, Token: 2, Value: 1, Hold: 5}, Reply{Value: 1}},
		{stale, "/a", Request{Op: Read, Token: 1}, Reply{Refused: true}},
		{stale, "/a", Request{Op: Peek, Token: 1}, Reply{Value: 1}},
		{stale, "/b", Request{Op: Read, Token: 1}, Reply{}},
	} {
		reply, err := step.store.Apply(step.key, step.request)
		require.NoError(t, err)
		require.Equal(t, step.want, reply, "step %d", i)
	}
	commits, err := open().Commits()
	require.NoError(t, err)
	require.Equal(t, []history.Commit{{Key: "/a", Hold: 5, Value: 1}}, commits)
}

package store

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAReadFencesOffEarlierHolders(t *testing.T) {
	s := New()
	near, far := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- s.Serve(far) }()
	client := NewClient(near)

	for i, step := range []struct {
		request Request
		want    Reply
	}{
		{Request{Op: Read, Key: "a", Token: 1}, Reply{}},
		{Request{Op: Read, Key: "a", Token: 2}, Reply{}},
		{Request{Op: Write, Key: "a", Token: 1, Value: 7}, Reply{Refused: true}},
		{Request{Op: Peek, Key: "a", Token: 9}, Reply{}},
		{Request{Op: Write, Key: "a", Token: 2, Value: 1, Hold: 5}, Reply{Value: 1}},
		{Request{Op: Read, Key: "a", Token: 1}, Reply{Refused: true}},
		{Request{Op: Peek, Key: "a", Token: 1}, Reply{Value: 1}},
		{Request{Op: Read, Key: "b", Token: 1}, Reply{}},
	} {
		reply, err := client.Apply(step.request)
		require.NoError(t, err)
		require.Equal(t, step.want, reply, "step %d", i)
	}
	require.NoError(t, near.Close())
	require.NoError(t, <-served)
	commits := s.Commits()
	require.Len(t, commits, 1)
	require.EqualValues(t, 5, commits[0].Hold)
}

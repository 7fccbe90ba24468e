package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

func TestTheTreeShowsLeftoversAndSparesHolders(t *testing.T) {
	const key = "/locks/a"
	ensemble := zklocktest.Start(t)
	tree, err := openTree(ensemble.Servers())
	require.NoError(t, err)
	defer tree.close()
	client, err := zklock.Connect(t.Context(), ensemble.Servers())
	require.NoError(t, err)
	defer client.Close()
	hold, err := client.Mutex(key).Lock(t.Context())
	require.NoError(t, err)
	defer hold.Unlock()

	var holders, directories []string
	require.Eventually(t, func() bool {
		holders, directories, err = tree.list("/locks")
		return err == nil
	}, time.Minute, pollInterval)
	require.Len(t, holders, 1)
	require.Equal(t, []string{"/locks", key}, directories)
	require.False(t, tree.deleteWaiter(key))
	require.False(t, tree.removeIfEmpty(key))

	require.NoError(t, ensemble.Create(key+"/lock-0000000009", nil))
	require.Eventually(t, func() bool { return tree.deleteWaiter(key) }, time.Minute, pollInterval)
	left, leftDirectories, err := tree.list("/locks")
	require.NoError(t, err)
	require.Equal(t, holders, left)
	require.Equal(t, directories, leftDirectories)
}

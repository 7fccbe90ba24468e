package zklock

import (
	"context"
	"iter"

	"github.com/zklock/zklock/internal/znode"
)

// Watch yields what [Client.Contenders] would return, at once and after each change,
// through outages and session expiry. A slow reader gets the newest, and a lock that
// keeps changing is read about twice a second.
//
// The loop ends with an error when ctx does, when the client closes, or when the path
// may not be read. All of a client's watchers of a path cost the server as much as one.
func (c *Client) Watch(ctx context.Context, path string) iter.Seq2[[]Contender, error] {
	return func(yield func([]Contender, error) bool) {
		if err := znode.CheckPath(c.chroot, path); err != nil {
			yield(nil, about("watch", path, err))
			return
		}
		for line, err := range c.watches.Watch(ctx, c.chroot+path) {
			if err != nil {
				yield(nil, about("watch", path, err))
			} else if !yield(c.contendersOf(line), nil) {
				return
			}
		}
	}
}

package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// Locks returns the sorted paths at or below root, which is "" for the whole
// tree, that have contenders. It passes over directories that we may not read.
func Locks(ctx context.Context, s *session.Session, root string) ([]string, error) {
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	const atOnce = 2048 // callers' requests wait behind these
	var locks, semaphores []string
	for dirs := []string{root}; len(dirs) > 0; {
		listings := make([]*session.Request, min(len(dirs), atOnce))
		for i := range listings {
			listings[i] = s.List(cmp.Or(dirs[i], "/"), 0)
		}
		for i, err := range session.SettleAll(ctx, listings) {
			dir := dirs[i]
			if errors.Is(err, zkconn.ErrNoNode) || dir != root && errors.Is(err, zkconn.ErrDenied) {
				continue
			}
			if err != nil {
				return nil, err
			}
			for _, name := range listings[i].Result().Names {
				switch node, ok := znode.Parse(name); {
				case !ok:
					dirs = append(dirs, dir+"/"+name)
				case node.Mode == znode.Permit && dir != root && znode.Base(dir) == znode.LeasesDir:
					semaphores = append(semaphores, znode.Parent(dir))
				default:
					locks = append(locks, dir)
				}
			}
		}
		dirs = dirs[len(listings):]
	}
	slices.Sort(semaphores)
	locks = slices.DeleteFunc(locks, func(dir string) bool {
		parent, isGate := strings.CutSuffix(dir, "/"+znode.GateDir)
		_, ofSemaphore := slices.BinarySearch(semaphores, parent)
		return dir == "" || isGate && ofSemaphore
	})
	return slices.Compact(slices.Sorted(slices.Values(append(locks, semaphores...)))), nil
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/zklock/zklock"
)

// parentsVariable tells a zklock of those that it runs under.
const parentsVariable = "ZKLOCK_PARENTS"

// A parent is a "zklock run" whose command has started this one, directly or not.
type parent struct {
	PID   int    `json:"pid"`
	Lock  string `json:"lock"` // with its chroot
	Owner string `json:"owner"`
}

// parents leaves out those that have ended: a process in the background keeps their variable.
func parents() []parent {
	var all []parent
	_ = json.Unmarshal([]byte(os.Getenv(parentsVariable)), &all) // it is unset for most
	return slices.DeleteFunc(all, func(p parent) bool {
		process, err := os.FindProcess(p.PID)
		return err != nil || errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
	})
}

// asParent returns what this run is to those below it.
func (r *runner) asParent() parent {
	_, chroot := splitServers(r.conn.servers)
	return parent{os.Getpid(), path.Join("/", chroot, r.path), strings.ToValidUTF8(r.owner, "\uFFFD")}
}

// lineage returns the entry of parentsVariable for the command's environment.
func (r *runner) lineage() string {
	text, _ := json.Marshal(append(parents(), r.asParent())) // numbers and strings always encode
	return parentsVariable + "=" + string(text)
}

// tryUnderParents keeps a run from waiting for a parent that is waiting for it.
// It returns neither a hold nor an error if the run is free to wait.
func (r *runner) tryUnderParents(ctx context.Context) (*zklock.Hold, error) {
	lock := r.asParent().Lock
	rivals := slices.DeleteFunc(parents(), func(p parent) bool { return p.Lock != lock })
	if len(rivals) == 0 {
		return nil, nil //nolint:nilnil // As documented.
	}
	held, err := r.locker().TryLock(ctx) // readers and permits may fit beside it
	if !errors.Is(err, zklock.ErrLocked) {
		return held, err
	}
	// The servers have the last word, since the parent may use another ensemble.
	holders, err := readHolders(ctx, r.client, r.path)
	if err != nil {
		return nil, err
	}
	room := 0 // for the parents' permits beside ours
	if r.isSemaphore() {
		limit := r.limit
		if r.limitPath != "" {
			if limit, err = readLimit(ctx, r.client, r.limitPath); err != nil {
				return nil, err
			}
		}
		room = limit - max(r.permits, 1)
	}
	for _, p := range rivals {
		i := slices.IndexFunc(holders, func(c zklock.Contender) bool {
			return c.Owner == p.Owner && (c.Mode == zklock.ModePermit) == r.isSemaphore()
		})
		if i < 0 {
			continue
		}
		if room -= max(holders[i].Permits, 1); room < 0 {
			return nil, fmt.Errorf("%s is held by this command's own parent, the zklock with pid %d, so it would wait for ever", r.path, p.PID)
		}
	}
	return nil, nil //nolint:nilnil // As documented.
}

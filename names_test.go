package zklock_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
)

func TestWaitsForOtherRecipesNodes(t *testing.T) {
	const curator, kazoo = "_c_0b7e5d1c-52f1-4c0e-9d53-6a1f0c9be7aa-", "0b7e5d1c52f14c0e9d536a1f0c9be7aa"
	onBoth(t, func(e *env) {
		c := e.client()
		for prefix, mode := range map[string]zklock.Mode{
			curator + "lock-":        zklock.ModeExclusive,
			curator + "__WRIT__":     zklock.ModeExclusive,
			curator + "__READ__":     zklock.ModeShared,
			"_c_" + kazoo + "-lock-": zklock.ModeExclusive,
			kazoo + "__lock__":       zklock.ModeExclusive,
			kazoo + "__rlock__":      zklock.ModeShared,
			"lock":                   zklock.ModeExclusive,
			"lock-":                  zklock.ModeExclusive,
			"write-":                 zklock.ModeExclusive,
			"read-":                  zklock.ModeShared,
		} {
			node := e.create(e.path+"/"+prefix, "theirs", zk.FlagEphemeralSequential)
			contenders, err := c.Contenders(e.ctx, e.path)
			e.NoError(err)
			e.Len(contenders, 1, prefix)
			e.Equal(zklock.Contender{Node: node, Owner: "theirs", Mode: mode, Since: contenders[0].Since, Holding: true}, contenders[0])

			for _, l := range []lockerFunc{mutex, reentrant, writer, allOfTwo} {
				e.busy(l(c, e.path))
			}
			if mode == zklock.ModeShared {
				e.free(reader(c, e.path))
			} else {
				e.busy(reader(c, e.path))
			}
			w := e.enqueue(c, mutex, "ours")
			e.remove(node)
			e.NoError(w.granted().Unlock())
		}
	})
}

func TestCreatesTheNamesThatOtherRecipesSee(t *testing.T) {
	onBoth(t, func(e *env) {
		c, kazoo := e.client(), zklock.WithKazoo()
		for i, test := range []struct {
			locker lockerFunc
			names  []string // below the lock's path, with U for the id and S for the sequence number
		}{
			{mutex, []string{"_c_U-lock-S"}},
			{reentrant, []string{"_c_U-lock-S"}},
			{allOfTwo, []string{"_c_U-lock-S"}},
			{writer, []string{"_c_U-__WRIT__S"}},
			{reader, []string{"_c_U-__READ__S"}},
			{semaphoreOf(2), []string{"leases/_c_U-lease-S"}},
			{lockerFunc(mutex).with(kazoo), []string{"_c_U-lock-S", "_c_U__lock__S"}},
			{lockerFunc(writer).with(kazoo), []string{"_c_U-__WRIT__S", "_c_U__lock__S"}},
			{lockerFunc(reader).with(kazoo), []string{"_c_U-__READ__S", "_c_U__rlock__S"}},
		} {
			dir := fmt.Sprint(e.path, i)
			e.lock(test.locker(c, dir, zklock.WithOwner("库存")))
			e.eventually(func() error { // A semaphore may still be leaving its gate.
				if nodes := e.tickets(dir); len(nodes) != len(test.names) {
					return fmt.Errorf("want %q, have %q", test.names, nodes)
				}
				return nil
			})
			nodes := e.tickets(dir)
			for _, name := range test.names {
				pattern := regexp.MustCompile("^" + dir + "/" + strings.NewReplacer("U", "[^/]+", "S", `\d{10}`).Replace(name) + "$")
				at := slices.IndexFunc(nodes, pattern.MatchString)
				e.GreaterOrEqual(at, 0, "no %s among %q", name, nodes)
				data, _, err := e.peer.Get(nodes[at])
				e.NoError(err)
				e.Equal("库存", string(data))
			}
		}
	})
}

func TestOwnerIsHostAndProcessByDefault(t *testing.T) {
	onFake(t, func(e *env) {
		host, err := os.Hostname()
		e.NoError(err)
		c := e.client()
		e.lock(c.Mutex(e.path))
		e.Contains(e.line(c)[0], host)
		e.Contains(e.line(c)[0], strconv.Itoa(os.Getpid()))
	})
}

func TestEmptyOwnerIsNotNullData(t *testing.T) {
	onReal(t, func(e *env) {
		e.lock(e.client().Mutex(e.path, zklock.WithOwner("")))
		data, _, err := e.peer.Get(e.tickets(e.path)[0])
		e.NoError(err)
		e.NotNil(data)
	})
}

func TestHolderHearsOfChangesMadeByHand(t *testing.T) {
	onBoth(t, func(e *env) {
		h := e.lock(e.client().Mutex(e.path))
		node := e.tickets(e.path)[0]
		set := func(data string) {
			_, err := e.peer.Set(node, []byte(data), -1)
			e.NoError(err)
		}
		set("a note")
		e.busy(e.client().Mutex(e.path))
		e.False(isClosed(h.Revoked()))
		set("__REVOKE__")
		e.within(promptly, func() { e.await(h.Revoked(), "Curator's revocation") })
		e.remove(node)
		e.within(promptly, func() { e.lost(h) })
	})
}

// Package conformance is the suite that every [zklock.Locker] passes, on every server. The root package's
// lock_test.go runs it on the fake, and its integration_test.go on a real ZooKeeper.
package conformance

import (
	"testing"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// Run runs each check against each kind of lock, as a subtest named check/kind. on provides the server.
func Run(t *testing.T, on func(*testing.T, func(*testbed.Env))) {
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, k := range kinds() {
				t.Run(k.Name, func(t *testing.T) {
					on(t, func(e *testbed.Env) {
						e.Options = k.options
						check(e, k)
					})
				})
			}
		})
	}
}

var checks = map[string]func(*testbed.Env, kind){
	"ClientsExcludeEachOther":             clientsExcludeEachOther,
	"GoroutinesExcludeEachOther":          goroutinesExcludeEachOther,
	"OrderAcrossClients":                  orderAcrossClients,
	"OrderWithinClient":                   orderWithinClient,
	"LateCallDoesNotRideOldTicket":        lateCallDoesNotRideOldTicket,
	"BusyClientStarvesNobody":             busyClientStarvesNobody,
	"ReleaseWakesNoHerd":                  releaseWakesNoHerd,
	"OrderIsBySequenceNotName":            orderIsBySequenceNotName,
	"IgnoresUnrelatedChildren":            ignoresUnrelatedChildren,
	"TokensRiseAcrossDirectoryRecreation": tokensRiseAcrossDirectoryRecreation,
	"LeavesNoDirectories":                 leavesNoDirectories,

	"TryLock":                       tryLock,
	"TryLockDoesNotWaitOutAnOutage": tryLockDoesNotWaitOutAnOutage,
	"EndedContextGetsNoLock":        endedContextGetsNoLock,
	"DeadlineEndsTheWait":           deadlineEndsTheWait,
	"MaxWait":                       maxWait,
	"CancellationAtEachStep":        cancellationAtEachStep,
	"MiddleWaiterGivesUp":           middleWaiterGivesUp,
	"DeadlineRacesRelease":          deadlineRacesRelease,
	"WaiterRidesOutExpiry":          waiterRidesOutExpiry,

	"HoldContext":             holdContext,
	"UnlockFreesTheLock":      unlockFreesTheLock,
	"SecondUnlockDoesNothing": secondUnlockDoesNothing,
	"Loss":                    loss,
	"Close":                   closing,
	"Shutdown":                shutdown,

	"Contenders":                       contenders,
	"Watch":                            watch,
	"Revoke":                           revoke,
	"RevokedTicketServesNobodyFurther": revokedTicketServesNobodyFurther,
	"Break":                            breaking,
	"DoEndsOnRevocation":               doEndsOnRevocation,

	"BadPath":                        badPath,
	"OversizedInputHarmsNoOtherHold": oversizedInputHarmsNoOtherHold,
}

// A kind is a lock type with options.
type kind struct {
	testbed.LockType
	options []zklock.Option
	variant bool // a lock type that is already listed, with other options
	lingers bool
	kazoo   bool
}

func kinds() (all []kind) {
	for _, l := range testbed.LockTypes {
		all = append(all, kind{LockType: l})
	}
	for _, l := range []testbed.LockType{testbed.Mutex, testbed.Reader} {
		vary := func(name string, opts ...zklock.LockOption) testbed.LockType {
			varied := l
			varied.Name, varied.New = name+l.Name, l.New.With(opts...)
			return varied
		}
		all = append(all,
			kind{LockType: vary("Lingering", zklock.WithLinger(100*time.Millisecond)), variant: true, lingers: true},
			kind{LockType: vary("Kazoo", zklock.WithKazoo()), variant: true, kazoo: true},
			kind{LockType: vary("NoWindow"), variant: true, options: []zklock.Option{zklock.WithFairnessWindow(0)}})
	}
	return all
}

package main

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/zklock/zklock"
)

// minConnectTime is what connecting may take however short -w is:
// a free lock is not refused because of a handshake.
const minConnectTime = 2 * time.Second

func newRunCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] PATH {COMMAND [ARG...] | -c SCRIPT}",
		Short: "Run a command while holding a lock",
		Long: `Run a command while holding a lock, with flock's flags. They go before PATH: all
that follows it is the command. A TIME is seconds, as in 90, or has units, as in 1m30s.

The command has ZKLOCK_PATH and ZKLOCK_TOKEN (the fencing token) in its environment.
Signals are forwarded to it. If the lock is revoked, it and all that it has started
get TERM. If the lock is lost they get TERM, then KILL.

Exit status: the command's, or 128+N after signal N; 1 busy (see -E), 64 usage,
66 no limit at --limit-path, 69 ZooKeeper unreachable, 70 other failure, 75 lock lost,
77 permission denied, 78 at odds with the lock's other users, 124 --max-hold passed,
126 cannot execute, 127 command not found.`,
		Example: `  zklock run -n -E 0 --min-hold 5m --max-hold 2h /locks/backup backup.sh --full
  zklock run --limit 3 -w 10m /locks/restarts systemctl restart shop
  zklock run /locks/report -c 'report | mail -s report ops'`,
		Version:               version(),
		DisableFlagsInUseLine: true,
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
	}
	flags := newRunFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := parseCommand(args[min(1, len(args)):])
		if err = errors.Join(flags.check(), err); err != nil {
			return &exitError{exitUsage, err}
		}
		if flags.owner == "" {
			flags.owner = c.owner()
		}
		r := runner{runFlags: flags, conn: conn, path: args[0]}
		return withStatus(r.run(cmd.Context(), c))
	}
	return cmd
}

// A runner carries out "zklock run".
type runner struct {
	*runFlags
	conn   *connection
	path   string
	client *zklock.Client // once connected
}

func (r *runner) run(ctx context.Context, c command) error {
	signals := catch(forwardedSignals...)
	catch(syscall.SIGPIPE) // or a message to a closed pipe would kill zklock, and leave the lock taken
	var held *zklock.Hold
	err := interruptible(ctx, signals, func(ctx context.Context) (err error) {
		held, err = r.acquire(ctx)
		return err
	})
	if r.client != nil {
		defer disconnect(r.client)
	}
	if err != nil {
		if held != nil { // granted just as a signal came
			_ = held.Unlock()
		}
		return err
	}
	c.env = commandEnvironment("ZKLOCK_PATH="+r.path, "ZKLOCK_TOKEN="+strconv.FormatInt(held.Token(), 10), r.lineage())
	s := supervisor{
		held: held, signals: signals, killAfter: killDelay(r.client.SessionTimeout()), minHold: r.minHold, maxHold: r.maxHold,
	}
	return s.run(c)
}

// acquire connects and waits for the lock.
func (r *runner) acquire(ctx context.Context) (held *zklock.Hold, err error) {
	began, wait := time.Now(), r.maxWait()
	connectCtx := ctx
	if wait > 0 && wait != forever {
		var cancel context.CancelFunc
		connectCtx, cancel = context.WithTimeout(ctx, max(wait, minConnectTime))
		defer cancel()
	}
	if r.client, err = r.conn.open(connectCtx); err != nil {
		return nil, err
	}
	if r.limitPath != "" && r.limit == 0 {
		if r.limit, err = readLimit(ctx, r.client, r.limitPath); err != nil {
			return nil, err
		}
	}

	if held, err = r.tryUnderParents(ctx); held == nil && err == nil {
		held, err = r.wait(ctx, began)
	}
	switch {
	case errors.Is(err, zklock.ErrLocked) && r.verbose:
		err = &exitError{r.conflictExit, explainBusy(ctx, r.client, r.path)}
	case errors.Is(err, zklock.ErrLocked): // silent like flock, or cron would send mail
		err = &exitError{status: r.conflictExit}
	case err == nil && r.verbose:
		remark("got %s after %.3f seconds, token %d", r.path, time.Since(began).Seconds(), held.Token())
	}
	return held, err
}

func (r *runner) wait(ctx context.Context, began time.Time) (*zklock.Hold, error) {
	if r.verbose || isTerminal(os.Stderr) {
		defer showWait(ctx, r.client, r.path, r.owner)()
	}
	if wait := r.maxWait(); wait != forever {
		return r.locker(zklock.WithMaxWait(wait - time.Since(began))).Lock(ctx)
	}
	return r.locker().Lock(ctx)
}

func (r *runner) locker(opts ...zklock.LockOption) zklock.Locker {
	opts = append(opts, zklock.WithOwner(r.owner))
	if r.kazoo {
		opts = append(opts, zklock.WithKazoo())
	}
	if r.permits > 0 {
		opts = append(opts, zklock.WithPermits(r.permits))
	}
	switch {
	case r.limitPath != "":
		return r.client.SharedSemaphore(r.path, r.limitPath, r.limit, opts...)
	case r.limit > 0:
		return r.client.Semaphore(r.path, r.limit, opts...)
	case r.access == accessShared:
		return r.client.RWMutex(r.path, opts...).RLocker()
	case r.access == accessWriter:
		return r.client.RWMutex(r.path, opts...)
	default:
		return r.client.Mutex(r.path, opts...)
	}
}

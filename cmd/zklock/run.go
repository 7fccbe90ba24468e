package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/zklock/zklock"
)

// minConnectTime is what connecting may take however short -w is:
// a free lock is not refused because of a handshake.
const minConnectTime = 2 * time.Second

func newRunCommand(conn *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] PATH -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: `Run a command while holding a lock, with flock's flags.

The command runs without a shell, in a process group of its own, with
ZKLOCK_PATH and ZKLOCK_TOKEN (the fencing token) in its environment. Signals are
forwarded to the group. If the lock is revoked the group gets TERM. If the lock
is lost it gets TERM, then KILL.

Exit status: the command's, or 128+N after signal N; 1 busy (see -E), 64 usage,
69 ZooKeeper unreachable, 70 other failure, 75 lock lost, 77 permission denied,
78 other holders use another --limit, 126 cannot execute, 127 command not found.`,
		Example: `  zklock run -n /locks/backup -- backup.sh --full
  zklock run --limit 3 -w 600 /locks/restarts -- systemctl restart shop`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("expected PATH -- COMMAND [ARG...]")
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveDefault
		},
	}
	flags := newRunFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withStatus(run(cmd.Context(), conn, flags, args[0], args[1:]))
	}
	return cmd
}

func run(ctx context.Context, conn *connection, flags *runFlags, path string, argv []string) error {
	if _, err := exec.LookPath(argv[0]); err != nil { // better heard before the wait than after
		return startError(err)
	}
	if flags.owner == "" {
		host, _ := os.Hostname() // the owner is only a label
		flags.owner = fmt.Sprintf("%s on %s, pid %d", filepath.Base(argv[0]), host, os.Getpid())
	}

	signals := catch(forwardedSignals...)
	var client *zklock.Client
	var held *zklock.Hold
	err := interruptible(ctx, signals, func(ctx context.Context) (err error) {
		client, held, err = acquire(ctx, conn, flags, path)
		return err
	})
	if client != nil {
		defer disconnect(client)
	}
	if held == nil {
		return err
	}
	if err == nil {
		command := exec.CommandContext(ctx, argv[0], argv[1:]...) //nolint:gosec // Running the user's command is the purpose.
		command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
		command.Env = append(os.Environ(), "ZKLOCK_PATH="+path, "ZKLOCK_TOKEN="+strconv.FormatInt(held.Token(), 10))
		err = supervise(command, held, signals, killDelay(client.SessionTimeout()))
	}
	if lost := held.Unlock(); lost != nil {
		return lost
	}
	return err
}

// acquire connects and waits for the lock. Once connected it returns the client, error or not.
func acquire(ctx context.Context, conn *connection, flags *runFlags, path string) (*zklock.Client, *zklock.Hold, error) {
	began, wait := time.Now(), flags.maxWait()
	connectCtx := ctx
	if wait > 0 && wait != forever {
		var cancel context.CancelFunc
		connectCtx, cancel = context.WithTimeout(ctx, max(wait, minConnectTime))
		defer cancel()
	}
	client, err := conn.open(connectCtx)
	if err != nil {
		return nil, nil, err
	}

	if flags.verbose || isTerminal(os.Stderr) {
		defer showWait(ctx, client, path, flags.owner)()
	}
	opts := []zklock.LockOption{zklock.WithOwner(flags.owner)}
	if wait != forever {
		opts = append(opts, zklock.WithMaxWait(wait-time.Since(began)))
	}
	held, err := newLocker(client, flags, path, opts).Lock(ctx)
	switch {
	case errors.Is(err, zklock.ErrLocked) && flags.verbose:
		err = &exitError{flags.conflictExit, err}
	case errors.Is(err, zklock.ErrLocked): // silent like flock, or cron would send mail
		err = &exitError{status: flags.conflictExit}
	case err == nil && flags.verbose:
		warnf("got %s after %.3f seconds, token %d", path, time.Since(began).Seconds(), held.Token())
	}
	return client, held, err
}

func newLocker(client *zklock.Client, flags *runFlags, path string, opts []zklock.LockOption) zklock.Locker {
	if flags.kazoo {
		opts = append(opts, zklock.WithKazoo())
	}
	switch {
	case flags.limit > 0:
		return client.Semaphore(path, flags.limit, opts...)
	case flags.shared:
		return client.RWMutex(path, opts...).RLocker()
	default:
		return client.Mutex(path, opts...)
	}
}

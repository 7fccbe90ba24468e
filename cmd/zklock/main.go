// Zklock runs commands under ZooKeeper locks, as flock does under file locks,
// and lists, revokes and breaks those locks.
//
// Usage:
//
//	zklock run [flags] PATH COMMAND [ARG...]
//	zklock ls [-r] [--json] [--watch] PATH
//	zklock revoke [flags] PATH
//	zklock break [flags] PATH
//	zklock limit LIMITPATH [N]
//
// Servers come from --servers or ZKLOCK_SERVERS. See "zklock help" for the rest.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func main() {
	becomeKeeper()
	cmd, err := newRootCommand().ExecuteC()
	if err == nil {
		return
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok { // cobra refused the command line
		exit = &exitError{exitUsage, err}
	}
	if exit.cause != nil {
		warnf("%s", oneLine(exit.cause))
	}
	if exit.cause != nil && exit.status == exitUsage {
		fmt.Fprintf(os.Stderr, "Try '%s --help'.\n", cmd.CommandPath())
	}
	exitWith(exit.status)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "zklock",
		Short: "Run commands under ZooKeeper locks, and see who holds them",
		Long: `Run commands under ZooKeeper locks, and see who holds them.

Each connection flag can also be set in the environment: --servers as
ZKLOCK_SERVERS, --tls-ca as ZKLOCK_TLS_CA, and so on. A password comes from
--password-file or ZKLOCK_PASSWORD, never from an argument.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
		// Not help with status 0, which in a crontab would pass for a job done.
		RunE: func(*cobra.Command, []string) error {
			return usageErrorf("expected a command: run, ls, revoke, break or limit")
		},
	}
	root.SetVersionTemplate("zklock version {{.Version}}\n")
	conn := newConnection()
	root.PersistentFlags().AddFlagSet(conn.flags)
	root.AddCommand(newRunCommand(conn), newLsCommand(conn), newRevokeCommand(conn), newBreakCommand(conn), newLimitCommand(conn))
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// onePath accepts a command line whose only argument is a lock's path.
func onePath(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one PATH, got %d arguments", len(args))
	}
	return nil
}

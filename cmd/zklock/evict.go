package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zklock/zklock"
)

func newRevokeCommand(conn *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke PATH",
		Short: "Ask a lock's holders to let go",
		Long: `Ask a lock's holders to let go, and list them. It does not wait, and a holder
may ignore it. A "zklock run" sends its command TERM.`,
		Args:              onePath,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.with(cmd.Context(), func(client *zklock.Client) error {
				return revoke(cmd.Context(), client, args[0])
			})
		},
	}
}

func newBreakCommand(conn *connection) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "break [--yes] PATH",
		Short: "Remove a lock's holders by force",
		Long: `Show a lock's holders, ask, and remove them by force. The next in line enters
at once, while they may still be working: try "zklock revoke" first.`,
		Args:              onePath,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !yes && !isTerminal(os.Stdin) {
				return usageErrorf("there is no terminal to ask on: give --yes")
			}
			return conn.with(cmd.Context(), func(client *zklock.Client) error {
				return breakLock(cmd.Context(), client, args[0], yes)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func revoke(ctx context.Context, client *zklock.Client, path string) error {
	holders, err := showHolders(ctx, client, path)
	if len(holders) == 0 {
		return err
	}
	if err := client.Revoke(ctx, path); err != nil {
		return err
	}
	warnf("asked the holders of %s to let go", path)
	return nil
}

func breakLock(ctx context.Context, client *zklock.Client, path string, yes bool) error {
	choose := confirmHolders
	if yes {
		choose = showHolders
	}
	holders, err := choose(ctx, client, path)
	if len(holders) == 0 {
		return err
	}
	if err := client.BreakContenders(ctx, holders...); err != nil {
		return err
	}
	warnf("removed these holders of %s", path)
	return nil
}

// confirmHolders is showHolders with the user's consent, asked anew if they change before the answer.
func confirmHolders(ctx context.Context, client *zklock.Client, path string) ([]zklock.Contender, error) {
	answers := bufio.NewScanner(os.Stdin)
	for {
		shown, err := showHolders(ctx, client, path)
		if len(shown) == 0 {
			return nil, err
		}
		if !confirm(answers, "Remove these holders? They may still be working.") {
			return nil, &exitError{exitDeclined, errors.New("nothing was removed")}
		}
		current, err := readHolders(ctx, client, path)
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(shown, current, func(a, b zklock.Contender) bool { return a.Node == b.Node }) {
			return shown, nil
		}
		warnf("the holders of %s have changed", path)
	}
}

func readHolders(ctx context.Context, client *zklock.Client, path string) ([]zklock.Contender, error) {
	contenders, err := client.Contenders(ctx, path)
	holders, _ := splitHolders(contenders)
	return holders, err
}

// showHolders prints and returns the holders of path. With an error it returns none.
func showHolders(ctx context.Context, client *zklock.Client, path string) ([]zklock.Contender, error) {
	holders, err := readHolders(ctx, client, path)
	if err != nil {
		return nil, err
	}
	if len(holders) == 0 {
		warnf("nobody holds %s", path)
		return nil, nil
	}
	// Standard error, like the question that follows: redirecting the output must not hide whom it is about.
	fmt.Fprint(os.Stderr, formatTable([]lockState{{path, holders}}, time.Now()))
	return holders, nil
}

func confirm(answers *bufio.Scanner, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers.Scan() // at the end of the input the answer is empty
	answer := strings.ToLower(strings.TrimSpace(answers.Text()))
	return answer == "y" || answer == "yes"
}

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zklock/zklock"
)

// An evictor carries out "zklock revoke" and "zklock break".
type evictor struct {
	// Only the holders that match each of these are meant, where it was given.
	owner, node string
	session     int64

	client *zklock.Client
	path   string
}

// command completes cmd, which is to call act.
func (e *evictor) command(conn *connection, cmd *cobra.Command, act func(context.Context) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = onePath, cobra.NoFileCompletions
	cmd.Flags().Func("node", "only the holder with this `number` in the NODE column of ls", nonEmpty(&e.node))
	cmd.Flags().Func("session", "only the holders in the session with this `id`", e.setSession)
	cmd.Flags().Func("owner", "only the holders whose owner is this `text`", nonEmpty(&e.owner))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.with(cmd.Context(), func(client *zklock.Client) error {
			e.client, e.path = client, args[0]
			return act(cmd.Context())
		})
	}
	return cmd
}

func newRevokeCommand(conn *connection) *cobra.Command {
	var e evictor
	return e.command(conn, &cobra.Command{
		Use:   "revoke [flags] PATH",
		Short: "Ask a lock's holders to let go",
		Long: `Ask a lock's holders to let go, and list them. It does not wait, and a holder
may ignore it. A "zklock run" sends its command TERM.`,
	}, e.revoke)
}

func newBreakCommand(conn *connection) *cobra.Command {
	var e evictor
	var yes bool
	cmd := e.command(conn, &cobra.Command{
		Use:   "break [flags] PATH",
		Short: "Remove a lock's holders by force",
		Long: `Show a lock's holders, ask, and remove them by force. The next in line enters
at once, while they may still be working: try "zklock revoke" first.`,
		PreRunE: func(*cobra.Command, []string) error {
			if !yes && !isTerminal(os.Stdin) {
				return usageErrorf("there is no terminal to ask on: give --yes")
			}
			return nil
		},
	}, func(ctx context.Context) error { return e.remove(ctx, yes) })
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// setSession takes an id in hexadecimal, as ls and the servers' logs have it, or in decimal, as Java prints it.
func (e *evictor) setSession(text string) error {
	id, err := strconv.ParseUint(strings.TrimSpace(text), 0, 64)
	if e.session = int64(id); err != nil {
		e.session, _ = strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	}
	if e.session == 0 {
		return errors.New("expected an id as ls shows it, such as 0x1000a2b3c4d0001")
	}
	return nil
}

func (e *evictor) spares(c zklock.Contender) bool {
	return e.owner != "" && e.owner != c.Owner && e.owner != printable(c.Owner) ||
		e.session != 0 && e.session != c.SessionID ||
		e.node != "" && !slices.Contains([]string{row(c).number(), row(c).sequence(), path.Base(c.Node), c.Node}, e.node)
}

func (e *evictor) revoke(ctx context.Context) error {
	holders, err := e.show(ctx)
	if len(holders) == 0 {
		return err
	}
	if err := e.client.RevokeContenders(ctx, holders...); err != nil {
		return err
	}
	warnf("asked %s of %s to let go", count(len(holders), "holder"), e.path)
	return nil
}

func (e *evictor) remove(ctx context.Context, yes bool) error {
	choose := e.confirm
	if yes {
		choose = e.show
	}
	holders, err := choose(ctx)
	if len(holders) == 0 {
		return err
	}
	if err := e.client.BreakContenders(ctx, holders...); err != nil {
		return err
	}
	warnf("removed %s of %s", count(len(holders), "holder"), e.path)
	return nil
}

// confirm is show with the user's consent, asked anew if the holders change before the answer.
func (e *evictor) confirm(ctx context.Context) ([]zklock.Contender, error) {
	answers := bufio.NewScanner(os.Stdin)
	for {
		shown, err := e.show(ctx)
		if len(shown) == 0 {
			return nil, err
		}
		if !ask(answers, "Remove these holders? They may still be working.") {
			return nil, &exitError{exitDeclined, errors.New("nothing was removed")}
		}
		current, err := readHolders(ctx, e.client, e.path)
		if err != nil {
			return nil, err
		}
		if slices.EqualFunc(shown, slices.DeleteFunc(current, e.spares), func(a, b zklock.Contender) bool { return a.Node == b.Node }) {
			return shown, nil
		}
		warnf("the holders of %s have changed", e.path)
	}
}

// show prints and returns the holders that are meant. With an error it returns none.
func (e *evictor) show(ctx context.Context) ([]zklock.Contender, error) {
	holders, err := readHolders(ctx, e.client, e.path)
	if err != nil {
		return nil, err
	}
	if len(holders) == 0 {
		warnf("%s", explainNobody(ctx, e.client, e.path, false))
		return nil, nil
	}
	if holders = slices.DeleteFunc(holders, e.spares); len(holders) == 0 {
		return nil, &exitError{exitNoMatch, fmt.Errorf(`no holder of %s matches: see "zklock ls %[1]s"`, e.path)}
	}
	// Standard error, like the question that follows: redirecting the output must not hide whom it is about.
	fmt.Fprint(os.Stderr, formatTable([]lockState{{path: e.path, contenders: holders}}, time.Now()))
	return holders, nil
}

func readHolders(ctx context.Context, client *zklock.Client, path string) ([]zklock.Contender, error) {
	contenders, err := client.Contenders(ctx, path)
	holders, _ := splitHolders(contenders)
	return holders, err
}

func ask(answers *bufio.Scanner, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answers.Scan() // at the end of the input the answer is empty
	answer := strings.ToLower(strings.TrimSpace(answers.Text()))
	return answer == "y" || answer == "yes"
}

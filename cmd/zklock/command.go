package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A command is what "zklock run" is to run.
type command struct {
	argv   []string
	script bool // argv is one string, for the shell
	env    []string
}

// parseCommand reads the arguments that follow the lock's path.
func parseCommand(args []string) (command, error) {
	switch {
	case len(args) == 0, len(args) == 1 && args[0] == "--":
		return command{}, errors.New("expected PATH COMMAND [ARG...]")
	case args[0] == "--":
		return command{argv: args[1:]}, nil
	case args[0] == "-c", args[0] == "--command":
		if len(args) != 2 {
			return command{}, fmt.Errorf("%s takes exactly one argument: put the command in quotes", args[0])
		}
		return command{argv: args[1:], script: true}, nil
	case strings.HasPrefix(args[0], "-"):
		flag, _, _ := strings.Cut(args[0], "=")
		return command{}, fmt.Errorf("%s stands where the command should: zklock's flags go before PATH", flag)
	}
	return command{argv: args}, nil
}

// owner is the default text for others to see. It leaves out the arguments and scripts, which may hold secrets.
func (c command) owner() string {
	name := filepath.Base(c.argv[0])
	if c.script {
		name = "shell"
	}
	host, _ := os.Hostname() // the owner is only a label
	return fmt.Sprintf("%s on %s, pid %d", name, host, os.Getpid())
}

// commandEnvironment returns zklock's own environment, less the password and plus more.
func commandEnvironment(more ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.EqualFold(name, passwordVariable) // Windows ignores a name's case
	}), more...)
}

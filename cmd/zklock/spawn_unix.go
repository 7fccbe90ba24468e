//go:build unix

package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

const (
	defaultSearchPath = "/bin:/usr/bin"
	defaultShell      = "/bin/sh"
)

// words returns what to execute for c. As with flock, $SHELL runs a script.
func (c command) words() []string {
	if c.script {
		return []string{cmp.Or(os.Getenv("SHELL"), defaultShell), "-c", c.argv[0]}
	}
	return c.argv
}

// spawn starts the ordered command as the leader of a new process group. It finds it by the rules
// of execvp, which flock uses; package exec refuses a relative PATH and a script without "#!".
func spawn(o order, attr *syscall.SysProcAttr) (pid int, err error) {
	attr.Setpgid = true
	if o.Foreground {
		attr.Foreground, attr.Ctty = true, openTerminal().fd
	}
	process := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: attr}

	name := o.Argv[0]
	files, failure := candidates(name)
	for _, file := range files {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		pid, err = syscall.ForkExec(file, o.Argv, process)
		if errors.Is(err, syscall.ENOEXEC) {
			pid, err = syscall.ForkExec(defaultShell, slices.Concat([]string{defaultShell, file}, o.Argv[1:]), process)
		}
		switch {
		case err == nil:
			return pid, nil
		case errors.Is(err, syscall.EACCES):
			failure = err
		case errors.Is(err, syscall.ENOENT):
			failure = fmt.Errorf("its interpreter: %w (check its #! line, also for a Windows line ending)", err)
		default:
			return 0, fmt.Errorf("cannot run %q: %w", name, err)
		}
	}
	return 0, fmt.Errorf("cannot run %q: %w", name, failure)
}

// candidates returns the files that name may stand for, and the error for when none is there.
func candidates(name string) (files []string, missing error) {
	if name == "" {
		return nil, syscall.ENOENT
	}
	if strings.Contains(name, "/") {
		return []string{name}, syscall.ENOENT
	}
	search, set := os.LookupEnv("PATH")
	if !set {
		search = defaultSearchPath
	}
	for dir := range strings.SplitSeq(search, ":") {
		files = append(files, cmp.Or(dir, ".")+"/"+name)
	}
	return files, fmt.Errorf("%w (%s)", exec.ErrNotFound, search)
}

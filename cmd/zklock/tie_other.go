//go:build unix && !linux

package main

import "os/exec"

// startTied starts command. These systems cannot tie its life to zklock's, so untie does nothing.
func startTied(command *exec.Cmd) (untie func(), err error) {
	return func() {}, command.Start()
}
